//! Connection settings, each tried by psql and by the server.

use std::process::Command;

use crate::common::database::{Database, PASSWORD};
use crate::common::process::{command, command_of};
use crate::common::*;

/// Good certificates, and bad ones.
const CERTIFICATES: &str = r#"
request() { name=$1 subject=$2; shift 2; openssl req -new -nodes -text -out $name.csr -keyout $name.key -subj "/CN=$subject" "$@"; chmod 600 $name.key; }
sign() { name=$1 issuer=$2; shift 2; openssl x509 -req -in $name.csr -text -CA $issuer.crt -CAkey $issuer.key -CAcreateserial -out $name.crt "$@"; }
alone() { request $1 $2; openssl x509 -req -in $1.csr -days $3 -extfile $4 -signkey $1.key -out $1.crt; }
printf 'basicConstraints=critical,CA:true\n' >authority
printf 'subjectAltName=DNS:localhost\nbasicConstraints=CA:false\n' >named
alone alone localhost 9 named; alone root root 9 authority; alone other root 9 authority
alone lapsed lapsed -1 authority; alone leaf leaf 9 named
request middle middle; sign middle root -days 9 -extfile authority
request life life; sign life root -days 9
request nameless localhost; sign nameless root -days 9
request plain localhost; sign plain root -days 9 -extfile named
request expired localhost; sign expired root -days -1 -extfile named
request orphan localhost; sign orphan lapsed -days 9 -extfile named
request upstart localhost; sign upstart leaf -days 9 -extfile named
request chained localhost; sign chained middle -days 9 -extfile named; cat middle.crt >>chained.crt
request forged localhost; sign forged life -days 9 -extfile named; cat life.crt >>forged.crt
request p521 localhost -newkey ec -pkeyopt ec_paramgen_curve:P-521; sign p521 root -days 9 -extfile named
request pss localhost -newkey rsa-pss; sign pss root -days 9 -extfile named
"#;

struct Trial {
    database: Database,
    home: tempfile::TempDir,
}

impl Trial {
    fn new() -> Self {
        let database = Database::start();
        database.shell(CERTIFICATES);
        Self { database, home: tempfile::tempdir().unwrap() }
    }

    fn serve(&self, name: &str) {
        let read = |ending| {
            std::fs::read_to_string(self.database.path(&format!("{name}.{ending}"))).unwrap()
        };
        self.database.serve_tls(&read("crt"), &read("key"));
    }

    fn admit(&self, rules: &str) {
        self.database.shell(&format!("echo '{rules}' >data/pg_hba.conf"));
        self.database.restart();
    }

    /// In `settings`, `@/` is the database's folder, and words in capitals are variables.
    /// The outcome is "tls", "clear" or "refused".
    #[track_caller]
    fn check(&self, settings: &str, expected: &str) -> String {
        self.check_each(settings, expected, expected)
    }

    /// Returns what the server said, if it refused.
    #[track_caller]
    fn check_each(&self, settings: &str, for_psql: &str, expected: &str) -> String {
        let usual = format!(
            "user=life dbname=postgres host=localhost port={} PGPASSWORD={PASSWORD}",
            self.database.port
        );
        let all = format!("{usual} {settings}").replace("@/", &self.database.path(""));
        let (variables, pairs): (Vec<_>, Vec<_>) =
            all.split_whitespace().partition(|word| word.starts_with("PG"));
        let url = pairs.iter().find(|word| word.contains("://"));
        let store = url.map_or(pairs.join(" "), |url| url.to_string());
        let set_up = |mut program: Command| {
            program
                .env("HOME", self.home.path())
                .env_remove("USER")
                .envs(variables.iter().flat_map(|word| word.split_once('=')));
            program
        };
        let kind_of = |condition: &str| {
            let sql = format!(
                "SELECT DISTINCT CASE WHEN ssl THEN 'tls' ELSE 'clear' END FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE {condition}"
            );
            let output =
                set_up(command_of("psql")).args(["-XAtw", "-c", &sql, &store]).output().unwrap();
            if output.status.success() {
                String::from_utf8(output.stdout).unwrap().trim().to_owned()
            } else {
                "refused".into()
            }
        };
        assert_eq!(kind_of("pid = pg_backend_pid()"), for_psql, "psql with {settings}");

        let (mut server, name) = (set_up(command()), uuid::Uuid::new_v4());
        server.env("PGAPPNAME", name.to_string());
        match Process::try_on(&store, server) {
            Err(said) => {
                assert!(expected == "refused" && !said.contains(PASSWORD), "{settings}: {said}");
                said
            }
            Ok(_) if expected == "refused" => panic!("it connected with {settings}"),
            Ok(_running) => {
                assert_eq!(
                    kind_of(&format!("application_name = '{name}'")),
                    expected,
                    "{settings}"
                );
                String::new()
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn certificates_are_checked_at_least_as_strictly_as_by_libpq() {
    let trial = Trial::new();
    for (certificate, root, is_good) in [
        ("alone", "alone", true),
        ("plain", "root", true),
        ("chained", "root", true),
        ("orphan", "lapsed", false),
        ("upstart", "leaf", false),
        ("expired", "root", false),
        ("forged", "root", false),
    ] {
        trial.serve(certificate);
        let verified = if is_good { "tls" } else { "refused" };
        trial.check("", "tls");
        trial.check("sslmode=verify-ca", "refused");
        trial.check("PGSSLMODE=verify-full", "refused");
        trial.check("sslmode=require sslrootcert=@/other.crt", "refused");
        trial.check(&format!("PGSSLMODE=verify-full PGSSLROOTCERT=@/{root}.crt"), verified);
        trial
            .check(&format!("sslmode=verify-ca sslrootcert=@/{root}.crt host=127.0.0.1"), verified);
        trial.check(
            &format!("sslmode=verify-full sslrootcert=@/{root}.crt host=127.0.0.1"),
            "refused",
        );
    }
    // What the TLS library cannot check is refused with advice, and never sent in the clear.
    for certificate in ["nameless", "p521", "pss"] {
        trial.serve(certificate);
        assert!(trial.check_each("", "tls", "refused").contains("openssl req"), "{certificate}");
    }
    trial.serve("plain");
    trial.database.execute("ALTER SYSTEM SET ssl_max_protocol_version = 'TLSv1.2'");
    trial.database.restart();
    trial.check("sslmode=verify-full sslrootcert=@/root.crt", "tls");
    trial.check("sslmode=require ssl_min_protocol_version=TLSv1.3", "refused");

    std::fs::create_dir(trial.home.path().join(".postgresql")).unwrap();
    for (root, expected) in [("other.crt", "refused"), ("root.crt", "tls")] {
        std::fs::copy(trial.database.path(root), trial.home.path().join(".postgresql/root.crt"))
            .unwrap();
        trial.check("sslmode=require", expected);
    }
}

#[test]
#[ignore = "needs PostgreSQL and OpenSSL"]
fn hosts_modes_and_passwords_mean_what_they_do_to_libpq() {
    let trial = Trial::new();
    let port = trial.database.port;
    trial.check("", "clear");
    trial.check("PGSSLMODE=require", "refused");
    trial.check("PGPASSWORD=wrong", "refused");
    trial.check("target_session_attrs=primary", "clear");
    for (settings, keyword) in [
        (
            format!("postgres://life@127.0.0.1:{port}/postgres?sslmode= PGSSLMODE=verify-full"),
            "sslmode",
        ),
        ("sslnegotiation=direct".into(), "sslnegotiation"),
        ("ssl_min_protocol_version=TLSv9".into(), "ssl_min_protocol_version"),
        ("gssencmode=maybe".into(), "gssencmode"),
    ] {
        assert!(trial.check(&settings, "refused").contains(&format!("bad {keyword}")));
    }
    trial.check(&format!("postgres://life@127.0.0.1/postgres?port={port}"), "clear");
    trial
        .database
        .shell(&format!("echo 'localhost:{port}:*:life:{PASSWORD}' >pass; chmod 600 pass"));
    trial.check("PGPASSWORD= PGPASSFILE=@/pass", "clear");
    let me = whoami::username().unwrap();
    trial.database.execute(&format!("CREATE ROLE \"{me}\" SUPERUSER LOGIN PASSWORD 'mine'"));
    trial.database.shell(&format!("echo '*:*:*:{me}:mine' >>pass"));
    trial.check("user='' PGPASSWORD= PGPASSFILE=@/pass", "clear");

    trial.serve("plain");
    trial.check("host=@/ sslmode=require", "clear");
    trial.check("host='' hostaddr=127.0.0.1", "tls");
    trial.check("hostaddr=127.0.0.1 sslmode=verify-full sslrootcert=@/root.crt", "tls");
    trial.check("sslmode=allow", "clear");
    trial.check("channel_binding=require", "tls");
    trial.check("channel_binding=require sslmode=disable", "refused");

    trial
        .database
        .execute(&format!("ALTER SYSTEM SET ssl_ca_file = '{}'", trial.database.path("root.crt")));
    trial.admit("hostnossl all all all scram-sha-256");
    trial.check("", "clear");
    trial.check("sslmode=require", "refused");
    trial.admit("hostssl all all all cert");
    let key = trial.home.path().join("life.key");
    std::fs::copy(trial.database.path("life.key"), &key).unwrap();
    trial.check("", "refused");
    trial.check(&format!("sslmode=allow sslcert=@/life.crt sslkey={}", key.display()), "tls");
    std::fs::set_permissions(&key, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
    let exposed = format!("sslmode=require sslcert=@/life.crt sslkey={}", key.display());
    assert!(trial.check(&exposed, "refused").contains("chmod"));
}
