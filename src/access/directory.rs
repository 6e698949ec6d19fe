//! From credentials to a name and a role.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::file::CallersFile;
use super::{Credentials, Role, TokenDigest, digest, network_of};
use crate::error::{Reason, Result, bad_setting, read_setting};
use crate::work::{CallerId, Quota, Quotas};

#[derive(Default)]
pub struct Directory {
    by_token: HashMap<TokenDigest, (Arc<str>, Role)>,
    /// By a certificate's name, in lower case.
    by_certificate: HashMap<String, (Arc<str>, Role)>,
    admin_tokens: HashSet<TokenDigest>,
    /// With `--tls-client-ca`, the tokens of `--token-file` are not enough alone.
    admins_need_certificates: bool,
    anonymous: Option<Role>,
    has_callers_file: bool,
}

/// The tokens in a file: one a line, without blank lines and `#` comments.
pub fn read_tokens(path: &Path) -> Result<Vec<String>> {
    let bytes = read_setting("--token-file", path)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let mut tokens = Vec::new();
    for (index, token) in text.lines().map(str::trim).enumerate() {
        if token.is_empty() || token.starts_with('#') {
            continue;
        }
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let message =
                format!("line {} of {} is not one word of ASCII", index + 1, path.display());
            return Err(bad_setting("--token-file", message));
        }
        tokens.push(token.to_owned());
    }
    if tokens.is_empty() {
        return Err(bad_setting("--token-file", format!("{} holds no token", path.display())));
    }
    Ok(tokens)
}

impl Directory {
    pub fn new(file: Option<&CallersFile>, admin_tokens: &[String], has_client_ca: bool) -> Self {
        let mut directory = Self {
            admin_tokens: admin_tokens.iter().map(|token| digest(token)).collect(),
            admins_need_certificates: has_client_ca,
            anonymous: file.and_then(|file| Some(file.anonymous.as_ref()?.role)),
            has_callers_file: file.is_some(),
            ..Self::default()
        };
        for (name, entry) in file.iter().flat_map(|file| &file.callers) {
            let caller = (Arc::from(name.as_str()), entry.role);
            let (tokens, names) = (entry.token_sha256.0.iter(), entry.certificate_names.iter());
            directory.by_token.extend(tokens.map(|&token| (token, caller.clone())));
            directory
                .by_certificate
                .extend(names.map(|name| (name.to_lowercase(), caller.clone())));
        }
        directory
    }

    fn admits_all(&self) -> bool {
        !self.has_callers_file && self.admin_tokens.is_empty()
    }

    pub fn admits_anonymous(&self) -> bool {
        self.anonymous.is_some() || (self.admits_all() && !self.admins_need_certificates)
    }

    /// A token takes precedence over a certificate. An unknown token is refused, not ignored.
    pub fn identify(&self, credentials: &Credentials) -> Result<(CallerId, Role)> {
        let network = network_of(credentials.address);
        let named = |(name, role): &(Arc<str>, Role)| (CallerId::Named(name.clone()), *role);
        let admin = Ok((CallerId::Unnamed(network), Role::Admin));
        let refuse = |cause: &str| Reason::BadToken.because(cause);
        match &credentials.token {
            _ if self.admits_all() => admin,
            Some(token) if self.by_token.contains_key(token) => Ok(named(&self.by_token[token])),
            Some(token) if !self.admin_tokens.contains(token) => {
                Err(refuse("the bearer token is not known"))
            }
            Some(_) if self.admins_need_certificates && credentials.certificate.is_none() => {
                Err(refuse("this token needs a client certificate too"))
            }
            Some(_) => admin,
            None => {
                let mut names = credentials.certificate.iter().flat_map(|names| names.iter());
                let certified = names.find_map(|name| self.by_certificate.get(name)).map(named);
                let anonymous = self.anonymous.map(|role| (CallerId::Anonymous(network), role));
                let missing =
                    || refuse("this server needs the header 'authorization: Bearer TOKEN'");
                certified.or(anonymous).ok_or_else(missing)
            }
        }
    }

    /// The quotas in `file`, with shares of the `server`'s limits for those left out.
    pub fn quotas(file: Option<&CallersFile>, server: Quota) -> Quotas {
        let mut quotas = Quotas::defaults(server);
        let Some(file) = file else { return Quotas { unlisted: Quota::UNLIMITED, ..quotas } };
        for (name, entry) in &file.callers {
            let default =
                if entry.role == Role::Admin { Quota::UNLIMITED } else { quotas.unlisted };
            quotas.named.insert(name.as_str().into(), entry.quota(default));
        }
        if let Some(entry) = &file.anonymous {
            quotas.each_anonymous = entry.quota(quotas.each_anonymous);
            quotas.all_anonymous = entry.total_quota(quotas.all_anonymous);
        }
        quotas
    }
}
