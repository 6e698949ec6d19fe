//! Which web pages may call.

use std::time::Duration;

use http::header::ORIGIN;
use http::{HeaderMap, HeaderName, Method};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use crate::error::{Reason, Result, bad_setting, quote};

#[derive(Clone)]
pub struct Origins(Vec<String>);

impl Origins {
    pub fn new(listed: &[String]) -> Result<Self> {
        let origin = |text: &String| {
            let origin = text.trim().trim_end_matches('/').to_ascii_lowercase();
            match origin.split_once("://") {
                Some((_, host)) if !host.contains(['/', '*']) => Ok(origin),
                None if origin == "*" || origin == "null" => Ok(origin),
                _ => Err(bad_setting(
                    "--allow-origin",
                    format!("{text:?} is not like https://example.com:8443"),
                )),
            }
        };
        listed.iter().map(origin).collect::<Result<_>>().map(Self)
    }

    fn lists(&self, origin: &[u8]) -> bool {
        self.0
            .iter()
            .any(|allowed| allowed == "*" || allowed.as_bytes().eq_ignore_ascii_case(origin))
    }

    /// CORS only hides the answer from a page. This keeps the page from causing the work.
    pub fn check(&self, headers: &HeaderMap) -> Result<()> {
        match headers.get(ORIGIN).map(|origin| origin.as_bytes()) {
            Some(origin) if !self.lists(origin) => {
                let origin = quote(&String::from_utf8_lossy(origin));
                Err(Reason::OriginNotAllowed
                    .because(format!("--allow-origin does not list {origin}")))
            }
            _ => Ok(()),
        }
    }

    pub fn cors(&self) -> CorsLayer {
        let origins = self.clone();
        let exposed = ["grpc-status", "grpc-message", "grpc-status-details-bin"];
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| origins.lists(origin.as_bytes())))
            .allow_methods([Method::POST])
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(exposed.map(HeaderName::from_static))
            .max_age(Duration::from_secs(600))
    }
}
