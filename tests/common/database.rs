//! A PostgreSQL cluster of a test's own, on loopback. It needs PostgreSQL's programs on the
//! PATH, or where Debian puts them.
#![allow(dead_code)]

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

pub const PASSWORD: &str = "never-in-a-log";

pub struct Database {
    folder: tempfile::TempDir,
    port: u16,
}

/// For programs that cannot pick a port and say which. It lies below the ports that the
/// system hands out, so that a client's connection cannot take it during a restart.
pub fn free_port() -> u16 {
    let candidates =
        std::iter::repeat_with(|| 10_000 + (uuid::Uuid::new_v4().as_u128() % 20_000) as u16);
    candidates.take(1000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Database {
    pub fn start() -> Self {
        let database = Self { folder: tempfile::tempdir().unwrap(), port: free_port() };
        std::fs::set_permissions(database.folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        std::fs::write(database.folder.path().join("password"), PASSWORD).unwrap();
        database.run(
            "initdb",
            &["-D", "data", "-U", "life", "-A", "scram-sha-256", "--pwfile=password", "-N"],
        );
        database.resume();
        database
    }

    pub fn url(&self) -> String {
        format!("postgres://life:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn execute(&self, sql: &str) -> String {
        self.run("psql", &["-XAtq", "-c", sql, &self.url()]).trim().into()
    }

    /// Stops it as a crash would.
    pub fn crash(&self) {
        self.run("pg_ctl", &["-D", "data", "-m", "immediate", "stop"]);
    }

    pub fn resume(&self) {
        let options = format!("-p {} -h 127.0.0.1 -k ''", self.port);
        self.run("pg_ctl", &["-D", "data", "-l", "log", "-o", &options, "start"]);
    }

    pub fn serve_tls(&self, certificate: &str, key: &str) {
        for (name, text) in [("server.crt", certificate), ("server.key", key)] {
            std::fs::write(self.folder.path().join(name), text).unwrap();
            self.run("install", &["-m", "600", name, "data/"]);
        }
        self.execute("ALTER SYSTEM SET ssl = on");
        self.crash();
        self.resume();
    }

    fn command(&self, program: &str) -> Command {
        let versions = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
        let installed = versions.map(|version| version.path().join("bin").join(program));
        let path = installed.filter(|path| path.exists()).max().unwrap_or(PathBuf::from(program));
        // PostgreSQL refuses to run as root.
        let mut command =
            Command::new(if rustix::process::geteuid().is_root() { "runuser" } else { "env" });
        if rustix::process::geteuid().is_root() {
            command.args(["-u", "postgres", "--"]);
        }
        command.arg(path).current_dir(self.folder.path());
        command
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        drop(self.command("pg_ctl").args(["-D", "data", "-m", "immediate", "stop"]).output());
    }
}
