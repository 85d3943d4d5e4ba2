//! The HTTP routes. Each is a file, a WebSocket, or a question for the node's loop.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::{Extension, Path, Query, State};
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use cellmesh_wire::play::MAX_PLAYER_NAME_BYTES;
use cellmesh_wire::zones::ZoneId;
use serde::Deserialize;
use tokio::sync::oneshot;

use super::admission::{Denial, admit_operator};
use super::limits::{HEADER_TIMEOUT, MAX_SERVICE_BODY_BYTES};
use super::{Admission, Answer, Call, Kick, Question, SocketDoor};
use crate::links::{LinkWaker, Secret};

/// A node whose loop takes longer than this to answer is not healthy.
const HEALTH_PATIENCE: Duration = Duration::from_secs(3);
/// An operator's page runs only our scripts, and no other page can frame its buttons.
const ADMIN_POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";
/// A game's page may be served from anywhere. A token comes in a header that the page sets, and never in a cookie.
const JOIN_HEADERS: [(HeaderName, &str); 4] = [
    (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization"),
    (header::ACCESS_CONTROL_MAX_AGE, "7200"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Files, by their paths without the first slash.
pub type Pages = Arc<BTreeMap<String, Cow<'static, [u8]>>>;

/// Which zone a question is about.
#[derive(Deserialize)]
struct About {
    #[serde(default)]
    zone: ZoneId,
}

/// Which routes to serve.
#[derive(Clone, Debug)]
pub enum Site {
    /// A world's, for clients: with a gateway's door if one shares the port.
    Public(Pages, Option<SocketDoor>, Admission),
    /// A gateway's, for clients.
    Gateway(SocketDoor),
    /// Those for operators, who must give the secret if there is one.
    Admin(Pages, Option<Secret>),
}

#[derive(Clone)]
pub(super) struct Routes {
    pub site: Site,
    pub calls: SyncSender<Call>,
    pub waker: LinkWaker,
}

impl Routes {
    fn admit(&self, headers: &HeaderMap, question: &Question) -> Result<(), Denial> {
        match &self.site {
            Site::Public(_, _, admission) => admission.admit(headers),
            Site::Gateway(_) => Ok(()),
            Site::Admin(_, secret) => admit_operator(secret.as_ref(), headers, question),
        }
    }

    async fn ask(self, headers: HeaderMap, question: Question) -> Response {
        self.ask_about(ZoneId::default(), headers, question).await
    }

    async fn ask_about(self, zone: ZoneId, headers: HeaderMap, question: Question) -> Response {
        if let Err(denial) = self.admit(&headers, &question) {
            return denial.into_response();
        }
        self.pass_on(zone, question).await
    }

    async fn serve(self, headers: HeaderMap, name: String, body: Body) -> Response {
        if let Err(denial) = self.admit(&headers, &Question::Service(name.clone(), Vec::new())) {
            return denial.into_response();
        }
        match tokio::time::timeout(HEADER_TIMEOUT, to_bytes(body, MAX_SERVICE_BODY_BYTES)).await {
            Ok(Ok(body)) => self.pass_on(ZoneId::default(), Question::Service(name, body.into())).await,
            Ok(Err(_)) => (StatusCode::PAYLOAD_TOO_LARGE, "the body is too long, or broken").into_response(),
            Err(_) => (StatusCode::REQUEST_TIMEOUT, "the body did not come").into_response(),
        }
    }

    async fn pass_on(self, zone: ZoneId, question: Question) -> Response {
        let is_probe = matches!(question, Question::Health | Question::Readiness);
        let (reply, answer) = oneshot::channel();
        let _ = self.calls.try_send(Call { question, zone, reply });
        self.waker.wake();
        let busy = (StatusCode::SERVICE_UNAVAILABLE, "the node is too busy to answer, or stopping");
        let answer = if is_probe {
            tokio::time::timeout(HEALTH_PATIENCE, answer).await.ok().and_then(Result::ok)
        } else {
            answer.await.ok()
        };
        match answer {
            Some(Answer::Json(json)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
            Some(Answer::Made(content_type, make)) => match tokio::task::spawn_blocking(make).await {
                Ok(body) => ([(header::CONTENT_TYPE, content_type)], body).into_response(),
                Err(_) => busy.into_response(),
            },
            Some(Answer::Refused(reason)) => (StatusCode::CONFLICT, reason).into_response(),
            Some(Answer::Unready(reason)) => (StatusCode::SERVICE_UNAVAILABLE, reason).into_response(),
            None => busy.into_response(),
        }
    }

    fn file(&self, uri: &Uri) -> Response {
        let (pages, routes) = match &self.site {
            Site::Public(pages, ..) => (
                Some(pages),
                "this is a cellmesh world's address for players (--server); it has the game's page at /, and GET /join",
            ),
            Site::Gateway(_) => {
                (None, "this is a cellmesh gateway; players join at the master's --listen address")
            }
            Site::Admin(pages, _) => (
                Some(pages),
                "this is a cellmesh admin address (--admin); it has GET /status, /metrics, /healthz and /readyz, and a master's has the inspector at /",
            ),
        };
        let path =
            Some(uri.path().trim_start_matches('/')).filter(|path| !path.is_empty()).unwrap_or("index.html");
        let Some(bytes) = pages.and_then(|pages| pages.get(path)) else {
            return (StatusCode::NOT_FOUND, routes).into_response();
        };
        let content_type = mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream");
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CACHE_CONTROL, "no-cache"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let policy =
            matches!(self.site, Site::Admin(..)).then_some([(header::CONTENT_SECURITY_POLICY, ADMIN_POLICY)]);
        (headers, policy, bytes.clone()).into_response()
    }

    pub fn router(self) -> Router {
        let asks = |question| move |State(routes): State<Self>, headers| routes.ask(headers, question);
        let asks_about = |question| {
            move |State(routes): State<Self>, Query(About { zone }), headers| {
                routes.ask_about(zone, headers, question)
            }
        };
        let drain =
            |State(routes): State<Self>, Path(cell), headers| routes.ask(headers, Question::Drain(cell));
        let kick =
            async |State(routes): State<Self>, Query(kick): Query<Kick>, headers| match kick.player.len() {
                1..=MAX_PLAYER_NAME_BYTES => routes.ask(headers, Question::Kick(kick)).await,
                _ => (
                    StatusCode::BAD_REQUEST,
                    format!("a player's id or name has 1 to {MAX_PLAYER_NAME_BYTES} bytes"),
                )
                    .into_response(),
            };
        let inspect = |State(routes): State<Self>, Query(About { zone }), Query(interest), headers| {
            routes.ask_about(zone, headers, Question::Inspect(interest))
        };
        let restore = async |State(routes): State<Self>, Path(id): Path<String>, headers| match id.parse() {
            Ok(id) => routes.ask(headers, Question::Restore(Some(id))).await,
            Err(_) if id == "latest" => routes.ask(headers, Question::Restore(None)).await,
            Err(_) => {
                (StatusCode::BAD_REQUEST, "a checkpoint is named by its number, or `latest`").into_response()
            }
        };
        let serve = |State(routes): State<Self>, Path(name), headers, body| routes.serve(headers, name, body);
        let join = async |State(routes): State<Self>, headers| {
            (JOIN_HEADERS, routes.ask(headers, Question::Join).await)
        };
        // Who resumes is for the gateway to judge, by a ticket: their token may have expired.
        let rejoin = async |State(routes): State<Self>| {
            (JOIN_HEADERS, routes.pass_on(ZoneId::default(), Question::Join).await)
        };
        let play = |door: SocketDoor| {
            Router::new().route(
                "/play",
                get(async move |Extension(from), upgrade: WebSocketUpgrade| door.admit(from, upgrade)),
            )
        };
        let routes = match self.site.clone() {
            Site::Public(_, door, _) => door
                .map(play)
                .unwrap_or_default()
                .route("/join", get(join).options(async || JOIN_HEADERS))
                .route("/rejoin", get(rejoin)),
            Site::Gateway(door) => play(door),
            Site::Admin(..) => Router::new()
                .route("/healthz", get(asks(Question::Health)))
                .route("/readyz", get(asks(Question::Readiness)))
                .route("/metrics", get(asks(Question::Metrics)))
                .route("/status", get(asks_about(Question::Status)))
                .route("/dump", get(asks_about(Question::Dump)))
                .route("/inspect", get(inspect))
                .route("/cells", post(asks(Question::AddCell)))
                .route("/cells/{id}/drain", post(drain))
                .route("/kick", post(kick))
                .route("/services/{name}", post(serve))
                .route("/checkpoints", get(asks(Question::Checkpoints)).post(asks(Question::Checkpoint)))
                .route("/checkpoints/{id}/restore", post(restore)),
        };
        routes.fallback(async |State(routes): State<Self>, uri: Uri| routes.file(&uri)).with_state(self)
    }
}
