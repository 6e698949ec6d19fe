//! Who is calling, and in what role. `session::permission` says what a role may do to a session.

pub mod audit;
mod directory;
pub mod file;

use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Reason, Result};
use crate::work::{Caller, CallerId, Cancellation, WeakMap};
pub use directory::{Directory, read_tokens};

/// Each role includes the rights of those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Deserialize,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Gets, lists and watches the sessions that are shared
    Viewer,
    /// Also uses LifeService, and draws where that is allowed
    Guest,
    /// Also creates sessions, and does anything to its own
    Member,
    /// Does anything to any session
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `action` completes the error message, as in "a viewer may not {action}".
    pub fn check_at_least(self, least: Self, action: &str) -> Result<()> {
        if self >= least {
            return Ok(());
        }
        let (role, least) = (self.name(), least.name());
        Err(Reason::NotAllowed
            .because(format!("a {role} may not {action}; that needs the role {least}")))
    }
}

/// Only digests are stored and compared, so the timing of a look-up reveals nothing about a token.
pub type TokenDigest = [u8; 32];

pub fn digest(token: &str) -> TokenDigest {
    Sha256::digest(token).into()
}

/// 244 random bits, in hex.
pub fn new_token() -> String {
    [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat()
}

/// What counts as one source: an IPv4 address, or the /64 that one IPv6 subscriber gets.
pub fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// What a request has proved about its sender.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub address: IpAddr,
    pub token: Option<TokenDigest>,
    /// The names in its verified certificate, if it has one.
    pub certificate: Option<Arc<[String]>>,
}

/// The identity and role given to one set of credentials, shared by all the calls that use them.
pub struct Grant {
    pub credentials: Credentials,
    pub caller: CallerId,
    role: Mutex<Role>,
    /// Fires on shutdown, or when a reload withdraws, renames or demotes these credentials.
    pub revocation: Cancellation,
}

impl Grant {
    pub fn role(&self) -> Role {
        *self.role.lock()
    }
}

/// Who is making one call.
#[derive(Clone)]
pub struct Requester {
    pub caller: Arc<Caller>,
    pub role: Role,
    pub address: IpAddr,
    pub method: &'static str,
}

pub struct Access {
    state: Mutex<(Directory, WeakMap<Credentials, Grant>)>,
    shutdown: CancellationToken,
}

impl Access {
    pub fn new(directory: Directory, shutdown: CancellationToken) -> Self {
        Self { state: (directory, WeakMap::default()).into(), shutdown }
    }

    pub fn admit(&self, credentials: &Credentials) -> Result<Arc<Grant>> {
        let (directory, grants) = &mut *self.state.lock();
        let identity = directory.identify(credentials)?;
        Ok(grants.get_or_make(credentials, || self.grant(credentials, identity)))
    }

    pub fn admits_anonymous(&self) -> bool {
        self.state.lock().0.admits_anonymous()
    }

    /// An anonymous grant for the health service, which needs no credentials.
    pub fn anonymous_grant(&self, credentials: &Credentials) -> Arc<Grant> {
        let caller = CallerId::Anonymous(network_of(credentials.address));
        self.grant(credentials, (caller, Role::Viewer)).into()
    }

    fn grant(&self, credentials: &Credentials, (caller, role): (CallerId, Role)) -> Grant {
        let revocation = Cancellation::under(&self.shutdown);
        Grant { credentials: credentials.clone(), caller, role: role.into(), revocation }
    }

    /// Switches to a new directory, and cancels the calls of anyone it removes, renames or demotes.
    pub fn replace(&self, new: Directory) {
        let (directory, grants) = &mut *self.state.lock();
        grants.retain(|grant| {
            let loss: Error = match new.identify(&grant.credentials) {
                Ok((caller, role)) if caller == grant.caller && role >= grant.role() => {
                    *grant.role.lock() = role;
                    return true;
                }
                Ok(_) => {
                    Reason::NotAllowed.because("the caller's name or role has changed; call again")
                }
                Err(_) => Reason::BadToken.because("the caller's credentials have been withdrawn"),
            };
            grant.revocation.cancel(loss);
            false
        });
        *directory = new;
    }
}
