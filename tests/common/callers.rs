//! A callers file in which each caller's token is its name after `token-`.

use sha2::{Digest, Sha256};

use super::{Headers, Life, Process, Sessions, Transport, endpoint, eventually};

pub struct Callers(tempfile::TempDir);

/// One caller's table. `more` is further lines of it.
pub fn caller(name: &str, role: &str, more: &str) -> String {
    let digest = hex::encode(Sha256::digest(format!("token-{name}")));
    format!("[callers.{name}]\nrole = '{role}'\ntoken_sha256 = ['{digest}']\n{more}\n")
}

pub fn token_of(name: &str) -> Headers {
    Headers(vec![("authorization", format!("Bearer token-{name}"))])
}

impl Callers {
    pub fn new(text: &str) -> Self {
        let callers = Self(tempfile::tempdir().unwrap());
        callers.write(text);
        callers
    }

    pub fn path(&self) -> String {
        self.0.path().join("callers.toml").to_str().unwrap().into()
    }

    pub fn write(&self, text: &str) {
        std::fs::write(self.path(), text).unwrap();
    }

    pub fn server(&self, flags: &[&str]) -> Process {
        Process::start_fixed(&[&["--callers", &self.path()], flags].concat())
    }
}

impl Process {
    fn channel_as(&self, name: &str) -> Transport {
        token_of(name).over(endpoint(&self.address))
    }

    pub fn life_as(&self, name: &str) -> Life {
        Life::new(self.channel_as(name))
    }

    pub fn sessions_as(&self, name: &str) -> Sessions {
        Sessions::new(self.channel_as(name))
    }

    /// Sends SIGHUP, and gives the line that the server logs about it.
    pub async fn reload(&self) -> String {
        let before = self.log().len();
        self.signal(rustix::process::Signal::HUP);
        let line = async || {
            self.log()[before..].lines().find(|line| line.contains("reloaded")).map(str::to_owned)
        };
        eventually("the reload", line).await
    }
}
