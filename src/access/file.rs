//! The callers file, as `docs/callers.md` describes it.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU64;
use std::path::Path;

use bytesize::ByteSize;
use serde::Deserialize;

use super::{Role, TokenDigest};
use crate::error::{Error, Result, bad_setting, quote, read_setting};
use crate::work::{CallerId, Quota};

pub const FLAG: &str = "--callers";

/// Twice what the page sends for a person who never stops drawing.
const GUEST_EDITS_PER_SECOND: u64 = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallersFile {
    pub anonymous: Option<Entry>,
    #[serde(default)]
    pub callers: BTreeMap<String, Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub role: Role,
    #[serde(default)]
    pub token_sha256: Digests,
    #[serde(default)]
    pub certificate_names: Vec<String>,
    max_streams: Option<u64>,
    max_calls: Option<u64>,
    max_memory_bytes: Option<ByteSize>,
    max_sessions: Option<u64>,
    max_request_ids: Option<u64>,
    max_edits_per_second: Option<NonZeroU64>,
    max_generations_per_second: Option<f64>,
    max_total_streams: Option<u64>,
    max_total_calls: Option<u64>,
    max_total_memory_bytes: Option<ByteSize>,
    max_total_request_ids: Option<u64>,
}

#[derive(Default)]
pub struct Digests(pub Vec<TokenDigest>);

/// serde's own errors would repeat the text, which may be a token that was pasted by mistake.
impl<'de> Deserialize<'de> for Digests {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let texts = Vec::<String>::deserialize(deserializer).ok();
        let decode = |text: &String| hex::FromHex::from_hex(text).ok();
        let digests = texts.and_then(|texts| texts.iter().map(decode).collect());
        let wrong =
            || serde::de::Error::custom("expected a list of SHA-256 digests, 64 hex digits each");
        digests.map(Self).ok_or_else(wrong)
    }
}

impl Entry {
    pub fn quota(&self, default: Quota) -> Quota {
        let speed = self.max_generations_per_second;
        let edits = match self.role {
            Role::Guest => GUEST_EDITS_PER_SECOND,
            _ => default.max_edits_per_second,
        };
        Quota {
            max_streams: self.max_streams.unwrap_or(default.max_streams),
            max_calls: self.max_calls.unwrap_or(default.max_calls),
            max_memory_bytes: self.max_memory_bytes.map_or(default.max_memory_bytes, |size| size.0),
            max_sessions: self.max_sessions.unwrap_or(default.max_sessions),
            max_request_ids: self.max_request_ids.unwrap_or(default.max_request_ids),
            max_edits_per_second: self.max_edits_per_second.map_or(edits, NonZeroU64::get),
            max_generations_per_second: speed.unwrap_or(default.max_generations_per_second),
        }
    }

    /// The quota of all anonymous callers together.
    pub fn total_quota(&self, default: Quota) -> Quota {
        let memory = self.max_total_memory_bytes;
        Quota {
            max_streams: self.max_total_streams.unwrap_or(default.max_streams),
            max_calls: self.max_total_calls.unwrap_or(default.max_calls),
            max_memory_bytes: memory.map_or(default.max_memory_bytes, |size| size.0),
            max_request_ids: self.max_total_request_ids.unwrap_or(default.max_request_ids),
            ..default
        }
    }
}

/// Names go into logs, metrics and the store, so only a few safe characters are allowed.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte));
    if name == CallerId::ANONYMOUS {
        Err(format!("the name {name} is reserved"))
    } else if is_plain && (1..=63).contains(&name.len()) {
        Ok(())
    } else {
        Err(format!("the name {} is not 1 to 63 letters, digits and -_.@", quote(name)))
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_setting(FLAG, path)?).0.into_owned())
}

impl CallersFile {
    /// `path` is only for error messages.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let refuse =
            |cause: String| -> Error { bad_setting(FLAG, format!("{}: {cause}", path.display())) };
        let file: Self = toml_edit::de::from_str(text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            refuse(format!("line {}: {}", before.split('\n').count(), error.message()))
        })?;
        file.check().map_err(refuse)?;
        Ok(file)
    }

    fn check(&self) -> Result<(), String> {
        if let Some(anonymous) = &self.anonymous {
            if anonymous.role > Role::Guest {
                return Err("anonymous callers can only be viewers or guests".into());
            }
            if anonymous.token_sha256.0.len() + anonymous.certificate_names.len() > 0 {
                return Err("anonymous callers have no tokens or certificates".into());
            }
        }
        let (mut tokens, mut certificates) = (HashSet::new(), HashSet::new());
        for (name, entry) in &self.callers {
            check_name(name)?;
            let mut names = entry.certificate_names.iter().map(|name| name.to_lowercase());
            if !entry.token_sha256.0.iter().all(|digest| tokens.insert(digest)) {
                return Err(format!("a token of {name} is listed twice"));
            } else if !names.all(|name| certificates.insert(name)) {
                return Err(format!("a certificate name of {name} is listed twice"));
            } else if entry.total_quota(Quota::UNLIMITED) != Quota::UNLIMITED {
                return Err(format!("{name} has a max_total key, which is only for [anonymous]"));
            } else if entry
                .max_generations_per_second
                .is_some_and(|speed| speed.is_nan() || speed <= 0.0)
            {
                return Err(format!("max_generations_per_second of {name} must be above 0"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_are_named_and_a_pasted_token_is_not_repeated() {
        let digest = format!("token_sha256 = ['{}']", "ab".repeat(32));
        let twice =
            format!("[callers.a]\nrole='admin'\n{digest}\n[callers.b]\nrole='guest'\n{digest}");
        for (text, words) in [
            ("[callers.a]\nrole = 'admin'\ntoken_sha256 = 'secret'", "line 3: expected a list"),
            ("[callers.a]\nrole = 'admin'\ntoken_sha256 = ['secret']", "64 hex digits"),
            ("[callers.a]\nrole = 'admin'\ntoken_sha256 = [secret]", "line 3"),
            ("[callers.a]\nrole = 'admin'\ntoken = 'secret'", "unknown field `token`"),
            ("[callers.a]\nrole = 'boss'", "`member`"),
            ("[callers.a]\nmax_streams = 1", "missing field `role`"),
            ("[callers.a]\nrole = 'guest'\nmax_streams = -1", "line 3"),
            ("[callers.a]\nrole = 'guest'\nmax_total_streams = 1", "only for [anonymous]"),
            ("[callers.a]\nrole = 'member'\nmax_generations_per_second = nan", "above 0"),
            ("[callers.'a b']\nrole = 'guest'", "letters, digits"),
            ("[callers.anonymous]\nrole = 'guest'", "reserved"),
            ("[anonymous]\nrole = 'member'", "viewers or guests"),
            (&twice, "listed twice"),
        ] {
            let message = CallersFile::parse(text, "f".as_ref()).err().unwrap().to_string();
            assert!(message.contains(words) && !message.contains("secret"), "{message}");
        }
    }
}
