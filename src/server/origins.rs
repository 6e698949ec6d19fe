//! Which browser origins may call the server: CORS, and a check of the `Origin` header.

use std::net::IpAddr;
use std::time::Duration;

use http::header::{HOST, ORIGIN};
use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method, Request};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::settings::Settings;
use crate::error::{Reason, Result, bad_setting, quote};

#[derive(Clone)]
pub struct Origins {
    listed: Vec<String>,
    listens_on_loopback: bool,
    has_tls: bool,
}

/// As browsers write an origin: in lower case, and without its scheme's default port.
fn normalise(origin: &str) -> String {
    let origin = origin.trim().trim_end_matches('/').to_ascii_lowercase();
    let default_port = if origin.starts_with("https:") { ":443" } else { ":80" };
    origin.strip_suffix(default_port).unwrap_or(&origin).to_owned()
}

/// `host` is as in a URL.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|address| address.to_canonical().is_loopback())
}

impl Origins {
    pub fn new(Settings { listen, security, .. }: &Settings) -> Result<Self> {
        let origin = |text: &String| {
            let origin = normalise(text);
            match origin.split_once("://") {
                Some((_, host)) if !host.contains(['/', '*']) => Ok(origin),
                None if origin == "*" || origin == "null" => Ok(origin),
                _ => Err(bad_setting(
                    "--allow-origin",
                    format!("{text:?} is not like https://example.com:8443"),
                )),
            }
        };
        Ok(Self {
            listed: security.allow_origin.iter().map(origin).collect::<Result<_>>()?,
            listens_on_loopback: listen.ip().to_canonical().is_loopback(),
            has_tls: security.tls_cert.is_some(),
        })
    }

    fn lists(&self, origin: &HeaderValue) -> bool {
        let origin = normalise(&String::from_utf8_lossy(origin.as_bytes()));
        self.listed.iter().any(|allowed| allowed == "*" || *allowed == origin)
    }

    /// The request's host, if the request is same-origin. If this server has no TLS, either scheme
    /// is accepted, since a proxy may have terminated TLS.
    fn own_host<B>(&self, origin: &HeaderValue, request: &Request<B>) -> Option<Authority> {
        let named = || Authority::try_from(request.headers().get(HOST)?.as_bytes()).ok();
        let host = request.uri().authority().cloned().or_else(named)?;
        let origin = normalise(origin.to_str().ok()?);
        let schemes = if self.has_tls { &["https"][..] } else { &["https", "http"] };
        schemes
            .iter()
            .any(|scheme| normalise(&format!("{scheme}://{host}")) == origin)
            .then_some(host)
    }

    /// Refuses a request from an origin that is not allowed. CORS alone would only hide the
    /// response from the page, after the work was done.
    pub fn check<B>(
        &self,
        request: &Request<B>,
        admits_anonymous: impl Fn() -> bool,
    ) -> Result<()> {
        let Some(origin) = request.headers().get(ORIGIN) else { return Ok(()) };
        // DNS rebinding: any site can point its name at 127.0.0.1, and so pass for our page.
        let cannot_be_rebound = |host: Authority| {
            is_loopback(host.host()) || !(self.listens_on_loopback && admits_anonymous())
        };
        if self.lists(origin) || self.own_host(origin, request).is_some_and(cannot_be_rebound) {
            return Ok(());
        }
        let origin = quote(&String::from_utf8_lossy(origin.as_bytes()));
        Err(Reason::OriginNotAllowed.because(format!("--allow-origin does not list {origin}")))
    }

    pub fn cors(&self) -> CorsLayer {
        let origins = self.clone();
        let exposed = [
            "grpc-status",
            "grpc-message",
            "grpc-status-details-bin",
            "grpc-encoding",
            "grpc-accept-encoding",
        ];
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| origins.lists(origin)))
            .allow_methods([Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(exposed.map(HeaderName::from_static))
            .max_age(Duration::from_secs(600))
    }
}
