//! An HTTP listener, on a thread of its own.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{Request, StatusCode, header};
use axum::response::IntoResponse;
use hyper::body::{Body, Incoming};
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::{timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::Call;
use super::limits::{
    CONNECTION_LIFETIME, HEADER_TIMEOUT, MAX_BODY_BYTES, MAX_CONNECTIONS, MAX_CONNECTIONS_OF_ADDRESS,
    MAX_HEADER_BYTES, MAX_SERVICE_BODY_BYTES, REQUESTS_OF_ADDRESS,
};
use super::metered::Metered;
use super::routes::{Routes, Site};
use crate::certificates::Certificates;
use crate::links::LinkWaker;
use crate::quota::{Meter, Place, Quota};

/// The kernel is given little more than it can send at once, as what it holds of a WebSocket's state cannot be replaced.
#[cfg(target_os = "linux")]
const MAX_UNSENT_BYTES: u32 = 4 << 10;
/// The first byte of a TLS handshake, and of no HTTP request.
const TLS_HANDSHAKE: u8 = 22;

/// What a listener's connections share.
struct Listener {
    routes: TowerToHyperService<Router>,
    tls: Option<TlsAcceptor>,
    quota: Mutex<Quota>,
}

impl Listener {
    fn quota(&self) -> MutexGuard<'_, Quota> {
        self.quota.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self, from: IpAddr) -> Option<Place> {
        let (now, mut quota) = (Instant::now(), self.quota());
        quota
            .hold(now, from, MAX_CONNECTIONS_OF_ADDRESS)
            .filter(|_| quota.spend(now, from, REQUESTS_OF_ADDRESS))
    }

    async fn accept(self: Arc<Self>, listener: tokio::net::TcpListener) {
        let mut connections = VecDeque::<tokio::task::JoinHandle<_>>::new();
        loop {
            let Ok((stream, from)) = listener.accept().await else {
                // Most likely out of file descriptors, which trying again at once would not mend.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let Some(place) = self.admit(from.ip()) else { continue };
            connections.retain(|connection| !connection.is_finished());
            // Turning the newcomer away instead would let silent connections lock every player out.
            if connections.len() >= MAX_CONNECTIONS {
                connections.pop_front().into_iter().for_each(|oldest| oldest.abort());
            }
            connections.push_back(tokio::spawn(timeout(
                CONNECTION_LIFETIME,
                self.clone().open(stream, from.ip(), place),
            )));
        }
    }

    /// With a certificate the port takes both HTTP and HTTPS, so that probes and this machine's tools need no name.
    async fn open(self: Arc<Self>, stream: TcpStream, from: IpAddr, _place: Place) -> io::Result<()> {
        stream.set_nodelay(true)?;
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(MAX_UNSENT_BYTES);
        let (mut first, due) = ([0], (Instant::now() + HEADER_TIMEOUT).into());
        timeout_at(due, stream.peek(&mut first)).await??;
        let stream = Metered(stream, Meter(Instant::now()));
        match self.tls.as_ref().filter(|_| first == [TLS_HANDSHAKE]) {
            Some(tls) => self.serve(timeout_at(due, tls.accept(stream)).await??, from).await,
            None => self.serve(stream, from).await,
        }
    }

    fn refusal(&self, request: &Request<Incoming>, from: IpAddr) -> Option<(StatusCode, String)> {
        if !self.quota().spend(Instant::now(), from, REQUESTS_OF_ADDRESS) {
            let limit = REQUESTS_OF_ADDRESS.per_s;
            return Some((
                StatusCode::TOO_MANY_REQUESTS,
                format!("too many requests: the limit is {limit} a second"),
            ));
        }
        // One of unknown length is never read beyond its limit, so it ends its connection.
        let is_service = request.uri().path().starts_with("/services/");
        let limit = if is_service { MAX_SERVICE_BODY_BYTES as u64 } else { MAX_BODY_BYTES };
        (request.body().size_hint().lower() > limit)
            .then(|| (StatusCode::PAYLOAD_TOO_LARGE, format!("the body has over {limit} bytes")))
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        from: IpAddr,
    ) -> io::Result<()> {
        let service = service_fn(|mut request: Request<Incoming>| async move {
            if let Some((status, reason)) = self.refusal(&request, from) {
                return Ok((status, [(header::CONNECTION, "close")], reason).into_response());
            }
            request.extensions_mut().insert(from);
            self.routes.call(request).await
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
        http.serve_connection(TokioIo::new(stream), service).with_upgrades().await.map_err(io::Error::other)
    }
}

/// A listener that serves until it is dropped. That waits up to 2 s for its WebSockets to end.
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
        certificates: &Certificates,
        calls: SyncSender<Call>,
        waker: LinkWaker,
    ) -> io::Result<Self> {
        let address = listener.local_addr()?;
        listener.set_nonblocking(true)?;
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        let tls =
            crate::tls::server_config(&[b"http/1.1"], certificates.clone()).map_err(io::Error::other)?;
        let door = match &site {
            Site::Public(_, door, _) => door.clone(),
            Site::Gateway(door) => Some(door.clone()),
            Site::Admin(..) => None,
        };
        let host = Arc::new(Listener {
            routes: TowerToHyperService::new(Routes { site, calls, waker }.router()),
            tls: certificates.are_supplied().then(|| Arc::new(tls).into()),
            quota: Mutex::default(),
        });
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("http".into()).spawn(move || {
            let accepting = runtime.spawn(host.accept(listener));
            let _ = runtime.block_on(stopped);
            accepting.abort();
            door.iter().for_each(|door| runtime.block_on(door.wait_until_empty()));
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
