//! The web page, which is built from `web/` and compiled in.

use std::io::Write;
use std::sync::LazyLock;

use bytes::Bytes;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use http::header::*;
use http::{HeaderMap, Response, StatusCode};
use rust_embed::Embed;

/// The Content-Security-Policy. The page may call any server, since its user can name one, but
/// loads everything else from this origin.
const POLICY: &str = "default-src 'self'; connect-src * ws: wss:; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'self'";

#[derive(Embed)]
#[folder = "web/dist"]
struct Bundle;

struct File {
    plain: Bytes,
    gzipped: Bytes,
    tag: String,
}

static FILES: LazyLock<HashMap<String, File>> = LazyLock::new(|| {
    let prepare = |name: std::borrow::Cow<str>| {
        let file = Bundle::get(&name)?;
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::default());
        let gzipped = encoder.write_all(&file.data).and_then(|()| encoder.finish()).ok()?.into();
        let tag = format!("W/\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
        Some((format!("/{name}"), File { plain: Bytes::from_owner(file.data), gzipped, tag }))
    };
    Bundle::iter().filter_map(prepare).collect()
});

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

/// The items of a comma-separated header.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(str::trim)
}

pub fn accepts_encoding(headers: &HeaderMap, encoding: &str) -> bool {
    items(headers, ACCEPT_ENCODING).any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        name.trim().eq_ignore_ascii_case(encoding)
            && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}

/// None if the page has no such file.
pub fn file(path: &str, headers: &HeaderMap) -> Option<Response<Bytes>> {
    let path = if path == "/" { "/index.html" } else { path };
    let file = FILES.get(path)?;
    // The names of assets change with their contents.
    let caching = if path.starts_with("/assets/") {
        "public, max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    let response = Response::builder()
        .header(CONTENT_TYPE, media_type(path))
        .header(CACHE_CONTROL, caching)
        .header(ETAG, &file.tag)
        .header(VARY, "accept-encoding")
        .header(CONTENT_SECURITY_POLICY, POLICY)
        .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(REFERRER_POLICY, "strict-origin");
    let response = if items(headers, IF_NONE_MATCH).any(|tag| tag == file.tag) {
        response.status(StatusCode::NOT_MODIFIED).body(Bytes::new())
    } else if accepts_encoding(headers, "gzip") {
        response.header(CONTENT_ENCODING, "gzip").body(file.gzipped.clone())
    } else {
        response.body(file.plain.clone())
    };
    response.ok()
}
