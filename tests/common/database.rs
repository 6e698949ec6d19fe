//! A PostgreSQL cluster of a test's own, on loopback. It needs PostgreSQL's programs on the
//! PATH, or where Debian puts them.
#![allow(dead_code)]

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::{Pid, Signal, kill_process};

pub const PASSWORD: &str = "never-in-a-log";

pub struct Database {
    folder: tempfile::TempDir,
    pub port: u16,
}

/// For programs that cannot pick a port and say which. It lies below the ports that the
/// system hands out, so that a client's connection cannot take it during a restart.
pub fn free_port() -> u16 {
    // In turn from a random start, so that two tests never get the same one.
    static NEXT: LazyLock<AtomicUsize> =
        LazyLock::new(|| usize::from(uuid::Uuid::new_v4().as_u128() as u16).into());
    let candidates =
        std::iter::repeat_with(|| 10_000 + (NEXT.fetch_add(1, Relaxed) % 20_000) as u16);
    candidates.take(1000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Database {
    fn unmade(port: u16) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        std::fs::write(folder.path().join("password"), PASSWORD).unwrap();
        Self { folder, port }
    }

    pub fn start() -> Self {
        let database = Self::unmade(free_port());
        database.run(
            "initdb",
            &["-D", "data", "-U", "life", "-A", "scram-sha-256", "--pwfile=password", "-N"],
        );
        database.resume();
        database
    }

    /// Starts a standby, and returns once every commit waits for it.
    pub fn add_synchronous_standby(&self, port: u16) -> Self {
        let standby = Self::unmade(port);
        standby.run("pg_basebackup", &["-D", "data", "-R", "-N", "-c", "fast", "-d", &self.url()]);
        standby.resume();
        self.execute("ALTER SYSTEM SET synchronous_standby_names = '*'");
        self.execute("SELECT pg_reload_conf()");
        self.execute("SELECT txid_current()");
        let started = std::time::Instant::now();
        while self.execute("SELECT sync_state FROM pg_stat_replication") != "sync" {
            assert!(started.elapsed().as_secs() < 60, "the standby never caught up");
        }
        standby
    }

    pub fn promote(&self) {
        self.execute("ALTER SYSTEM RESET synchronous_standby_names");
        self.execute("SELECT pg_reload_conf(), pg_promote()");
    }

    /// Signals the postmaster and all its children.
    pub fn signal(&self, signal: Signal) {
        let pid_file =
            std::fs::read_to_string(self.path("data/postmaster.pid")).unwrap_or_default();
        let Some(parent) = pid_file.lines().next() else { return };
        let send =
            |pid: &str| _ = kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), signal);
        send(parent);
        let children = Command::new("pgrep").args(["-P", parent]).output().unwrap().stdout;
        String::from_utf8(children).unwrap().lines().for_each(send);
    }

    /// Its Unix socket is in this folder too.
    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    /// Runs commands in its folder, as its user.
    pub fn shell(&self, script: &str) {
        self.run("sh", &["-ec", script]);
    }

    pub fn restart(&self) {
        self.crash();
        self.resume();
    }

    /// Runs `sql` until its standard input is closed.
    pub fn hold(&self, sql: &str) -> Child {
        let arguments = ["-Xq", "-c", sql, "-f", "-", &self.url()];
        self.command("psql").args(arguments).stdin(Stdio::piped()).spawn().unwrap()
    }

    /// PgBouncer in transaction mode, with fewer connections than one replica has.
    pub fn add_pooler(&self) -> Pooler<'_> {
        let port = free_port();
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\n\
default_pool_size = 3\nserver_round_robin = 1\nlogfile = pooler.log\npidfile = pooler.pid\n",
            self.port
        );
        std::fs::write(self.path("pooler.ini"), settings).unwrap();
        std::fs::write(self.path("users"), format!("\"life\" \"{PASSWORD}\"\n")).unwrap();
        self.shell("PATH=$PATH:/usr/sbin pgbouncer -d pooler.ini; until [ -s pooler.pid ]; do sleep 0.05; done; sleep 0.2");
        Pooler {
            url: self.url().replace(&self.port.to_string(), &port.to_string()),
            database: self,
        }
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
        let options = format!("-p {} -h 127.0.0.1 -k {}", self.port, self.path(""));
        self.run("pg_ctl", &["-D", "data", "-l", "log", "-o", &options, "start"]);
    }

    pub fn serve_tls(&self, certificate: &str, key: &str) {
        for (name, text) in [("server.crt", certificate), ("server.key", key)] {
            std::fs::write(self.folder.path().join(name), text).unwrap();
            self.run("install", &["-m", "600", name, "data/"]);
        }
        self.execute("ALTER SYSTEM SET ssl = on");
        self.restart();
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
        self.signal(Signal::CONT);
        drop(self.command("pg_ctl").args(["-D", "data", "-m", "immediate", "stop"]).output());
    }
}

pub struct Pooler<'a> {
    pub url: String,
    database: &'a Database,
}

impl Drop for Pooler<'_> {
    fn drop(&mut self) {
        self.database.shell("kill -QUIT $(cat pooler.pid)");
    }
}
