//! Connection settings as libpq reads them: from a URL or `key=value` pairs, and then from
//! variables and the password file. No message repeats a value, which may be a password.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::error::{Error, Reason, Result};

/// Each supported keyword, and its environment variable if it has one.
const KEYWORDS: [(&str, &str); 27] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("client_encoding", ""),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("gssencmode", "PGGSSENCMODE"),
    ("tcp_user_timeout", ""),
    ("keepalives", ""),
    ("keepalives_idle", ""),
    ("keepalives_interval", ""),
    ("keepalives_count", ""),
    ("keepalives_retries", ""),
];

/// Ignoring one of these could make a connection less safe than libpq's, so they are refused.
const REFUSED: [(&str, &str); 6] = [
    ("service", "PGSERVICE"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslcertmode", "PGSSLCERTMODE"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
];

/// The values that these keywords may have. An empty one is refused too, since it would cancel a
/// variable such as `PGSSLMODE=verify-full`.
const CHOICES: [(&str, &[&str]); 6] = [
    ("sslmode", &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"]),
    ("sslnegotiation", &["postgres", "direct"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"]),
    ("gssencmode", &["disable", "prefer"]),
    ("channel_binding", &["disable", "prefer", "require"]),
    // Whichever is given, sessions need the host that takes writes.
    ("target_session_attrs", &["any", "read-write", "primary", "prefer-standby"]),
];

pub fn bad(what: &str, cause: impl Display) -> Error {
    Reason::BadSetting.because(format!("bad {what} for PostgreSQL: {cause}"))
}

fn is_keyword(word: &str) -> bool {
    KEYWORDS.iter().chain(&REFUSED).any(|(keyword, _)| *keyword == word)
}

/// Whether a value of `--store` means a database, and not a folder.
pub fn names_a_database(store: &str) -> bool {
    let first_key = store.split_once('=').map(|(key, _)| key.trim());
    store.contains("://") || store.contains("password=") || first_key.is_some_and(is_keyword)
}

fn read_pairs(mut text: &str) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !text.trim().is_empty() {
        let (key, rest) =
            text.split_once('=').ok_or_else(|| bad("settings", "write each as key=value"))?;
        let quoted = rest.trim_start().strip_prefix('\'');
        let (mut characters, mut value) =
            (quoted.unwrap_or(rest.trim_start()).chars(), String::new());
        loop {
            match (characters.next(), quoted) {
                (None, Some(_)) => return Err(bad("settings", "a quote is not closed")),
                (None, None) | (Some('\''), Some(_)) => break,
                (Some(space), None) if space.is_whitespace() => break,
                (Some('\\'), _) => value.extend(characters.next()),
                (Some(character), _) => value.push(character),
            }
        }
        pairs.push((key.trim().into(), value));
        text = characters.as_str();
    }
    Ok(pairs)
}

/// `url` is what follows the scheme. It may list several hosts, which a general parser refuses.
fn read_url(url: &str) -> Result<Vec<(String, String)>> {
    fn split(text: &str, separator: char) -> (&str, &str) {
        text.split_once(separator).unwrap_or((text, ""))
    }
    let has_login = url.find('@').is_some_and(|at| !url[..at].contains('/'));
    let (login, rest) = if has_login { split(url, '@') } else { ("", url) };
    let ((user, password), (rest, query)) = (split(login, ':'), split(rest, '?'));
    let (places, dbname) = split(rest, '/');
    let host_and_port = |place| match str::strip_prefix(place, '[') {
        Some(bracketed) => (split(bracketed, ']').0, split(split(bracketed, ']').1, ':').1),
        None => split(place, ':'),
    };
    let (hosts, ports): (Vec<_>, Vec<_>) = places.split(',').map(host_and_port).unzip();
    let (host, port) = (hosts.join(","), ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &host),
        ("port", &port),
        ("dbname", dbname),
    ];
    let parameters =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| match split(pair, '=') {
            ("ssl", "true") => ("sslmode", "require"),
            pair => pair,
        });
    let decode = |text| {
        let decoded = percent_decode_str(text).decode_utf8();
        decoded.map(String::from).map_err(|_| bad("URL", "it is not UTF-8 once it is decoded"))
    };
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty()).chain(parameters);
    given.map(|(key, value)| Ok((decode(key)?, decode(value)?))).collect()
}

pub struct ConnInfo(BTreeMap<String, String>);

impl ConnInfo {
    /// `variable` looks in the environment.
    pub fn read(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let is_pairs = text.split_once('=').is_some_and(|(key, _)| !key.contains("://"));
        let pairs = match text.split_once("://") {
            _ if is_pairs => read_pairs(text)?,
            Some(("postgres" | "postgresql", rest)) => read_url(rest)?,
            _ => return Err(bad("URL", "it must start with postgres://")),
        };
        let mut values = BTreeMap::from_iter(pairs);
        if let Some(unknown) = values.keys().find(|key| !is_keyword(key)) {
            let is_word = unknown.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
            return Err(bad(
                "settings",
                format!(
                    "{} is not a keyword that is supported",
                    if is_word { unknown } else { "one" }
                ),
            ));
        }
        for (keyword, name) in KEYWORDS.into_iter().chain(REFUSED) {
            if let Some(value) = Some(name).filter(|name| !name.is_empty()).and_then(&variable) {
                let given = values.entry(keyword.into()).or_insert(value.clone());
                // An empty `sslrootcert` must not cancel the CA file that `PGSSLROOTCERT` names.
                if given.is_empty() && keyword == "sslrootcert" {
                    *given = value;
                }
            }
        }
        if variable("PGREQUIRESSL").is_some_and(|value| value.starts_with('1')) {
            values.entry("sslmode".into()).or_insert("require".into());
        }
        for (keyword, choices) in CHOICES {
            let Some(value) = values.get_mut(keyword) else { continue };
            let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(value));
            let unknown = || bad(keyword, format!("use one of {}", choices.join(", ")));
            *value = (*choice.ok_or_else(unknown)?).to_owned();
        }
        let info = Self(values);
        match REFUSED.into_iter().find(|(keyword, _)| info.get(keyword).is_some()) {
            Some((keyword, name)) => {
                Err(bad(keyword, format!("it is not supported; leave it out, and unset {name}")))
            }
            None => Ok(info),
        }
    }

    /// An empty value asks for the default.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The file that `keyword` names, or else libpq's file in the home directory, if that exists.
    pub fn file(&self, keyword: &str, default: &str) -> Option<PathBuf> {
        let at_home = || Some(dirs::home_dir()?.join(default)).filter(|path| path.exists());
        self.get(keyword).map(PathBuf::from).or_else(at_home)
    }

    /// `wanted` is the host, port, database and user.
    pub fn password(&self, wanted: [&str; 4]) -> Option<String> {
        self.get("password").map(String::from).or_else(|| {
            let path = self.file("passfile", ".pgpass")?;
            if !is_private(&path) {
                tracing::warn!(
                    ?path,
                    "ignoring a password file that others can read; chmod it to 600"
                );
                return None;
            }
            std::fs::read_to_string(path).ok()?.lines().find_map(|line| password_in(line, wanted))
        })
    }
}

/// As in libpq, a file owned by root may also be read by its group.
pub fn is_private(path: &Path) -> bool {
    #[cfg(unix)]
    if let Ok(file) = path.metadata() {
        use std::os::unix::fs::MetadataExt;
        return file.mode() & if file.uid() == 0 { 0o037 } else { 0o077 } == 0;
    }
    let _ = path;
    true
}

/// A line of the password file has five fields, with colons between them.
fn password_in(line: &str, wanted: [&str; 4]) -> Option<String> {
    let (mut fields, mut characters) = (vec![String::new()], line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(String::new()),
            '\\' => fields.last_mut()?.extend(characters.next()),
            _ => fields.last_mut()?.push(character),
        }
    }
    let matches = fields.iter().zip(wanted).all(|(field, wanted)| field == "*" || field == wanted);
    fields.into_iter().nth(4).filter(|_| matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let info = ConnInfo::read(text, |name| (name == "PGUSER").then(|| "default".into()))?;
        Ok(info.0.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("|"))
    }

    #[test]
    fn urls_and_pairs_mean_what_they_do_to_libpq() {
        for (text, expected) in [
            ("postgres://", "user=default"),
            ("postgresql://a:b%40?@[::1]:5,c/d", "dbname=d|host=::1,c|password=b@?|port=5,|user=a"),
            ("postgres://h:1/d?port=2&host=%2Ftmp&user=a@b", "dbname=d|host=/tmp|port=2|user=a@b"),
            (r" host = h password='a://\' b' user=''", "host=h|password=a://' b|user="),
        ] {
            assert!(names_a_database(text));
            assert_eq!(read(text).unwrap(), expected);
        }
        for text in
            ["host=h secret password=x", "password='secret", "mysql://secret", "service=secret"]
        {
            assert!(!read(text).unwrap_err().to_string().contains("secret"));
        }
        assert!(!names_a_database("stores/size=large"));
    }

    #[test]
    fn the_password_file_has_wildcards_and_escapes() {
        let wanted = ["::1", "5432", "life", "me"];
        assert_eq!(password_in(r"\:\:1:*:life:me:a\:b", wanted).unwrap(), "a:b");
        assert_eq!(password_in("*:*:other:*:a", wanted), None);
    }
}
