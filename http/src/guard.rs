//! Keeps web pages in the operator's browser from driving a broker that has no logins.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use wings_metadata::ErrorKind;

use crate::api::ErrorBody;
use crate::error::{Error, Result};

pub(crate) async fn refuse_web_pages(
    State(loopback): State<bool>,
    request: Request,
    next: Next,
) -> Result<Response> {
    if is_foreign(request.headers(), loopback) {
        let message =
            "the request's Host or Origin is foreign: address the broker as localhost or by its IP address"
                .into();
        return Err(Error(StatusCode::FORBIDDEN, ErrorBody { kind: ErrorKind::Validation, message }));
    }
    Ok(next.run(request).await)
}

/// Whether there is another site's `Origin`; or, on a `loopback` listener, a `Host` that another site
/// could have pointed at it.
fn is_foreign(headers: &HeaderMap, loopback: bool) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(header::HOST).unwrap_or("localhost");
    let is_local = |authority: Authority| {
        let name = authority.host();
        name.eq_ignore_ascii_case("localhost") || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    };
    text(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
        || (loopback && !host.parse().is_ok_and(is_local))
}
