//! nginx on loopback, with the configuration that the docs give.

use std::net::TcpStream;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

use super::database::free_port;

const DOCS: &str = include_str!("../../docs/replicas.md");
const DOCUMENTED_TIMEOUT: &str = "70s";

pub struct Nginx {
    pub address: String,
    child: Child,
    _folder: tempfile::TempDir,
}

fn configuration_in(page: &str) -> &str {
    page.split("```nginx\n").nth(1).unwrap().split("```").next().unwrap()
}

impl Nginx {
    pub fn start(backends: &[&str]) -> Self {
        Self::with_read_timeout(backends, DOCUMENTED_TIMEOUT)
    }

    pub fn with_read_timeout(backends: &[&str], timeout: &str) -> Self {
        let (address, documented) = (format!("127.0.0.1:{}", free_port()), configuration_in(DOCS));
        assert!(documented.contains(DOCUMENTED_TIMEOUT));
        let mut site =
            documented.replace("127.0.0.1:50050", &address).replace(DOCUMENTED_TIMEOUT, timeout);
        for (index, backend) in backends.iter().cycle().take(3).enumerate() {
            site = site.replace(&format!("127.0.0.1:5005{}", index + 1), backend);
        }
        Self::serve(&site, address)
    }

    /// With the public wall's configuration, and the given certificate and key.
    pub fn for_a_wall(backend: &str, certificate: &str, key: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let site = configuration_in(include_str!("../../docs/public-wall.md"))
            .replace("listen 443", &format!("listen {address}"))
            .replace("127.0.0.1:50051", backend)
            .replace("/etc/lifestream/cert.pem", certificate)
            .replace("/etc/lifestream/key.pem", key);
        Self::serve(&site, address)
    }

    pub fn for_a_wall_without_tls(backend: &str) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let site = configuration_in(include_str!("../../docs/public-wall.md"))
            .replace("listen 443 ssl http2", &format!("listen {address}"))
            .replace("127.0.0.1:50051", backend)
            .replace("ssl_certificate", "# ");
        Self::serve(&site, address)
    }

    fn serve(site: &str, address: String) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path .;"));
        let paths = paths.concat();
        let config =
            format!("daemon off; pid pid; events {{}} http {{ access_log off; {paths} {site} }}");
        std::fs::write(folder.path().join("nginx.conf"), config).unwrap();

        let program = Some("/usr/sbin/nginx").filter(|path| std::fs::exists(path).unwrap());
        let mut command = Command::new(program.unwrap_or("nginx"));
        let mut child = command
            .args(["-e", "log", "-c", "nginx.conf", "-p"])
            .arg(folder.path())
            .spawn()
            .unwrap();
        while TcpStream::connect(&address).is_err() {
            assert_eq!(child.try_wait().unwrap(), None, "nginx did not start");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        Self { address, child, _folder: folder }
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        drop(self.child.wait());
    }
}
