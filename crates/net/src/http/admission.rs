//! Who may ask: players by their tokens, and operators by the secret.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use cellmesh_wire::token::{TokenKey, unix_seconds};

use super::Question;
use crate::links::Secret;

/// Why a request is not passed on to the node.
pub(super) enum Denial {
    /// It lacks the right token or secret.
    Unauthorized(String),
    /// No token or secret would help.
    Forbidden(&'static str),
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        match self {
            Self::Unauthorized(reason) => {
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], reason).into_response()
            }
            Self::Forbidden(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        }
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name).map(|value| str::from_utf8(value.as_bytes()).unwrap_or_default())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credential) = text(headers, header::AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(credential)
}

/// Who is referred to a gateway. The gateway checks again; this gives a client its reason before a handshake.
#[derive(Clone, Debug)]
pub struct Admission {
    /// Whether a client needs no token.
    pub guests: bool,
    /// What tokens are checked with.
    pub token_key: Option<TokenKey>,
}

impl Admission {
    pub(super) fn admit(&self, headers: &HeaderMap) -> Result<(), Denial> {
        let reason = match (bearer(headers), &self.token_key) {
            (None, _) if self.guests => return Ok(()),
            (None, _) => {
                "this world takes no guests: join with a token, or start its master with --guests".into()
            }
            (Some(_), None) => "this world takes no tokens, as it has no secret: join as a guest".into(),
            (Some(token), Some(key)) => match key.verify(token, unix_seconds()) {
                Ok(_) => return Ok(()),
                Err(error) => error.to_string(),
            },
        };
        Err(Denial::Unauthorized(reason))
    }
}

/// Whether no name server can have led a stranger's page here.
fn needs_no_name_server(host: &str) -> bool {
    let is_it = |name: &str| name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    host.parse::<Authority>().is_ok_and(|authority| is_it(authority.host()))
}

/// A browser gives no `Origin` for an image, a script or a link, but says in `Sec-Fetch-Site` whose page asks.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let host = text(headers, header::HOST);
    text(headers, header::ORIGIN).is_some_and(|origin| origin.split_once("://").map(|parts| parts.1) != host)
        || text(headers, HeaderName::from_static("sec-fetch-site"))
            .is_some_and(|site| !matches!(site, "same-origin" | "none"))
}

pub(super) fn admit_operator(
    secret: Option<&Secret>,
    headers: &HeaderMap,
    question: &Question,
) -> Result<(), Denial> {
    match (secret, bearer(headers)) {
        _ if is_from_another_site(headers) => {
            Err(Denial::Forbidden("other sites' pages may not use the admin routes"))
        }
        // These are for probes, and tell nothing of any player.
        _ if matches!(question, Question::Health | Question::Readiness | Question::Metrics) => Ok(()),
        (None, _) if text(headers, header::HOST).is_none_or(needs_no_name_server) => Ok(()),
        (None, _) => Err(Denial::Forbidden("without CELLMESH_SECRET, ask by an IP address or as localhost")),
        (Some(_), None) => Err(Denial::Unauthorized("the secret is needed: set CELLMESH_SECRET".into())),
        (Some(secret), Some(given)) if secret.matches(given) => Ok(()),
        (Some(_), Some(_)) => Err(Denial::Unauthorized("the secret is wrong: check CELLMESH_SECRET".into())),
    }
}
