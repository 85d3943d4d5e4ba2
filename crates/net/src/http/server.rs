//! The HTTP routes. They run on a thread of their own, and put each question to the node's loop.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::mpsc::SyncSender;
use std::thread::JoinHandle;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::sync::{Semaphore, oneshot};

use crate::links::{LinkWaker, Secret};

const MAX_CONNECTIONS: usize = 1024;
const MAX_HEADER_BYTES: usize = 16 << 10;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECTION_LIFETIME: Duration = Duration::from_secs(600);

/// What a request asks of the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// `GET /join`: a gateway for a client.
    Join,
    /// `GET /status`.
    Status,
    /// `GET /dump`.
    Dump,
    /// `POST /cells/{id}/drain`.
    Drain(u32),
}

/// The node's answer.
pub enum Answer {
    /// A JSON document.
    Json(String),
    /// A table, made off the node's thread.
    Csv(Box<dyn FnOnce() -> Vec<u8> + Send>),
    /// Why not.
    Refused(String),
}

/// A question that waits for its answer.
pub struct Call {
    /// What is asked.
    pub question: Question,
    reply: oneshot::Sender<Answer>,
}

impl Call {
    /// Answers, if the caller is still there.
    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }
}

/// Which routes to serve.
#[derive(Clone, Debug)]
pub enum Site {
    /// Those for clients.
    Public,
    /// Those for operators, who must give the secret if there is one.
    Admin(Option<Secret>),
}

#[derive(Clone)]
struct Desk {
    site: Site,
    calls: SyncSender<Call>,
    waker: LinkWaker,
}

impl Desk {
    fn refusal(&self, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
        let text = |name| headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok());
        let given = text(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        match &self.site {
            Site::Public => None,
            Site::Admin(_) if headers.contains_key(header::ORIGIN) => {
                Some((StatusCode::FORBIDDEN, "web pages may not use the admin routes"))
            }
            Site::Admin(None) => None,
            Site::Admin(Some(secret)) => match given {
                None => Some((StatusCode::UNAUTHORIZED, "the secret is needed: set CELLMESH_SECRET")),
                Some(given) if secret.matches(given) => None,
                Some(_) => Some((StatusCode::UNAUTHORIZED, "the secret is wrong: check CELLMESH_SECRET")),
            },
        }
    }

    async fn ask(self, headers: HeaderMap, question: Question) -> Response {
        if let Some(refusal) = self.refusal(&headers) {
            return refusal.into_response();
        }
        let (reply, answer) = oneshot::channel();
        let _ = self.calls.try_send(Call { question, reply });
        self.waker.wake();
        let busy = (StatusCode::SERVICE_UNAVAILABLE, "the node is too busy to answer, or stopping");
        match answer.await {
            Ok(Answer::Json(json)) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
            Ok(Answer::Csv(make)) => match tokio::task::spawn_blocking(make).await {
                Ok(table) => ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], table).into_response(),
                Err(_) => busy.into_response(),
            },
            Ok(Answer::Refused(reason)) => (StatusCode::CONFLICT, reason).into_response(),
            Err(_) => busy.into_response(),
        }
    }
}

fn router(desk: Desk) -> Router {
    let asks = |question| move |State(desk): State<Desk>, headers| desk.ask(headers, question);
    let drain = |State(desk): State<Desk>, Path(cell), headers| desk.ask(headers, Question::Drain(cell));
    let (routes, elsewhere) = match desk.site {
        Site::Public => (
            Router::new().route("/join", get(asks(Question::Join))),
            "this is a cellmesh world's address for players (--server); its only route is GET /join",
        ),
        Site::Admin(_) => (
            Router::new()
                .route("/status", get(asks(Question::Status)))
                .route("/dump", get(asks(Question::Dump)))
                .route("/cells/{id}/drain", post(drain)),
            "this is a cellmesh admin address (--admin); it has GET /status, GET /dump and POST /cells/ID/drain",
        ),
    };
    routes.fallback(move || async move { (StatusCode::NOT_FOUND, elsewhere) }).with_state(desk)
}

async fn accept(listener: tokio::net::TcpListener, router: Router) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, which trying again at once would not mend.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
        let connection =
            http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let _ = tokio::time::timeout(CONNECTION_LIFETIME, connection).await;
            drop(place);
        });
    }
}

/// A listener that serves until it is dropped.
#[derive(Debug)]
pub struct HttpServer {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl HttpServer {
    /// Starts serving. Each question goes to `calls`, and `waker` tells the node's loop.
    pub fn start(
        listener: TcpListener,
        site: Site,
        calls: SyncSender<Call>,
        waker: LinkWaker,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("http".into()).spawn(move || {
            runtime.spawn(accept(listener, router(Desk { site, calls, waker })));
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
