//! The real server, as a child process on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::{Life, Sessions, channel, database::free_port};

pub const BINARY: &str = env!("CARGO_BIN_EXE_lifestream");

pub struct Process {
    pub address: String,
    child: Child,
    flags: Vec<String>,
    log: Arc<Mutex<String>>,
    folder: Option<tempfile::TempDir>,
}

/// The binary under test, which `SERVER_BINARY` replaces, for example with an earlier release.
fn binary() -> String {
    std::env::var("SERVER_BINARY").unwrap_or(BINARY.into())
}

pub fn command() -> Command {
    command_of(&binary())
}

/// The binary under a limit such as `--nofile=64`. Linux only.
pub fn limited(limit: &str) -> Command {
    let mut command = command_of("prlimit");
    command.args([limit, &binary()]);
    command
}

/// A program, without the user's own settings.
pub fn command_of(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("LIFESTREAM_")) {
        command.env_remove(name);
    }
    command.env("LIFESTREAM_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    command
}

/// What the server says when it refuses to start with these flags.
pub fn refusal(flags: &[&str]) -> String {
    let output = command().arg("serve").args(flags).output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

/// A field of `/proc/PID/status`, in bytes.
pub fn memory_of(pid: u32, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(field))?;
    Some(line.split_whitespace().nth(1)?.parse::<u64>().ok()? * 1024)
}

impl Process {
    /// Unless the flags say otherwise, it has a free port and a store and a cache of its own.
    pub fn start(flags: &[&str]) -> Self {
        Self::start_with(command(), flags)
    }

    pub fn start_with(command: Command, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = folder.path().join("store");
        let mut flags: Vec<String> = flags.iter().map(|&flag| flag.into()).collect();
        for (flag, default) in [("--listen", "127.0.0.1:0"), ("--store", store.to_str().unwrap())] {
            if !flags.iter().any(|given| given == flag) {
                flags.extend([flag.into(), default.into()]);
            }
        }
        Self::spawn(command, flags, Some(folder))
    }

    /// On a port that it keeps when it is restarted, and with metrics.
    pub fn start_fixed(flags: &[&str]) -> Self {
        let [listen, metrics] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
        Self::start(&[flags, &["--listen", &listen, "--metrics-listen", &metrics]].concat())
    }

    /// Waits for a line with `listening` and `address=`.
    pub fn spawn(command: Command, flags: Vec<String>, folder: Option<tempfile::TempDir>) -> Self {
        Self::try_spawn(command, flags, folder)
            .unwrap_or_else(|log| panic!("the server did not start: {log}"))
    }

    /// On a store of the caller's. If it refuses to start, gives what it said.
    pub fn try_on(store: &str, command: Command) -> Result<Self, String> {
        Self::try_spawn(
            command,
            ["--listen", "127.0.0.1:0", "--store", store].map(String::from).into(),
            None,
        )
    }

    fn try_spawn(
        mut command: Command,
        flags: Vec<String>,
        folder: Option<tempfile::TempDir>,
    ) -> Result<Self, String> {
        command.envs(folder.iter().map(|folder| ("LIFESTREAM_CACHE", folder.path().join("cache"))));
        let mut child = command.args(&flags).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut log = String::new();
        let found = lines
            .by_ref()
            .inspect(|line| log += &format!("{line}\n"))
            .find(|line| line.contains("listening"));
        let Some(line) = found else { return Err(format!("{log}{}", child.wait().unwrap())) };
        let address = line.split("address=").nth(1).unwrap().split(' ').next().unwrap().into();
        let log = Arc::new(Mutex::new(log));
        let shared = log.clone();
        std::thread::spawn(move || {
            lines.for_each(|line| *shared.lock().unwrap() += &format!("{line}\n"))
        });
        Ok(Self { address, child, flags, log, folder })
    }

    pub fn life(&self) -> Life {
        Life::new(channel(&self.address))
    }

    pub fn sessions(&self) -> Sessions {
        Sessions::new(channel(&self.address))
    }

    pub fn flag(&self, name: &str) -> &str {
        &self.flags[self.flags.iter().position(|flag| flag == name).unwrap() + 1]
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// Starts it again after it has stopped, with the same flags and store.
    pub fn resume(&mut self) {
        *self = Self::spawn(command(), self.flags.clone(), self.folder.take());
    }

    pub fn restart(&mut self, signal: Signal) {
        self.stop(signal);
        self.resume();
    }

    /// 0 if it has not been reported yet.
    pub fn metric(&self, name: &str) -> f64 {
        let mut socket = TcpStream::connect(self.flag("--metrics-listen")).unwrap();
        socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        let mut page = String::new();
        socket.read_to_string(&mut page).unwrap();
        let value = page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.map_or(0.0, |value| value.parse().unwrap())
    }

    /// `VmRSS` is its memory now, and `VmHWM` its peak. Linux only, like the next two.
    pub fn memory(&self, field: &str) -> u64 {
        memory_of(self.child.id(), field).unwrap()
    }

    pub fn open_files(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.child.id())).unwrap().count()
    }

    pub fn cpu_time(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap();
        let ticks: u64 =
            stat.split(' ').skip(13).take(2).map(|field| field.parse::<u64>().unwrap()).sum();
        Duration::from_millis(10 * ticks)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().skip(log.lines().count().saturating_sub(30)).collect();
            eprintln!("end of the log of {}:\n{}", self.address, last.join("\n"));
        }
    }
}
