//! WebSockets, for browsers that cannot use WebTransport. They run on the HTTP thread, and a gateway uses them as it
//! does QUIC connections.
//!
//! A binary frame is a byte, 0 for a message or 1 for a datagram, then that. A text frame is why the visit ends.

use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::stream::{SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use rustc_hash::FxHashMap;
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::time::timeout;

use super::limits::{MAX_FRAMES_PER_S, MAX_SOCKETS, MAX_SOCKETS_OF_ADDRESS};
use crate::quic::limits::{IDLE_TIMEOUT, MAX_CLIENT_MESSAGE_BYTES, MAX_SERVER_BACKLOG_BYTES};
use crate::quic::{ConnectionId, ServerEvent};
use crate::quota::Quota;

const MESSAGE: u8 = 0;
const DATAGRAM: u8 = 1;
/// The most frames that wait for the gateway. Beyond that no socket is read.
const MAX_ARRIVALS: usize = 16_384;
const PING_PERIOD: Duration = Duration::from_secs(1);
/// How long a socket outlives its visit, so that the reason arrives.
const PARTING: Duration = Duration::from_secs(1);
/// What IPv6 and TCP add to a packet, and a frame to its contents.
const PACKET_BYTES: usize = 72;
const FRAME_BYTES: usize = 5;
/// Ids from here on are WebSockets'.
const FIRST_ID: u64 = 1 << 63;

#[derive(Default)]
struct Queue {
    messages: Vec<Bytes>,
    message_bytes: usize,
    /// The newest flush's. Under back-pressure state is replaced, and the gateway takes the older for lost.
    datagrams: Vec<Bytes>,
    farewell: Option<String>,
    round_trip: Duration,
}

#[derive(Default)]
struct Outgoing {
    queue: Mutex<Queue>,
    filled: Notify,
}

impl Outgoing {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end(&self, reason: &str) {
        self.lock().farewell.get_or_insert_with(|| reason.into());
        self.filled.notify_one();
    }
}

enum Arrival {
    Opened(ConnectionId, Arc<Outgoing>),
    Event(ServerEvent),
}

/// Where an HTTP server leaves WebSockets for a gateway.
#[derive(Clone, Debug)]
pub struct SocketDoor {
    arrivals: mpsc::Sender<Arrival>,
    next_id: Arc<AtomicU64>,
    places: Arc<Semaphore>,
    quota: Arc<Mutex<Quota>>,
}

impl SocketDoor {
    /// Gives the gateway time to end its visits, and the sockets time to say why.
    pub(super) async fn wait_until_empty(&self) {
        let _ = timeout(2 * PARTING, self.places.acquire_many(MAX_SOCKETS as u32)).await;
    }

    pub(super) fn admit(self, from: IpAddr, upgrade: WebSocketUpgrade) -> Response {
        let own_place = self.quota.lock().unwrap_or_else(PoisonError::into_inner).hold(
            Instant::now(),
            from,
            MAX_SOCKETS_OF_ADDRESS,
        );
        let Some(own_place) = own_place else {
            return (
                StatusCode::TOO_MANY_REQUESTS,
                format!("your address has {MAX_SOCKETS_OF_ADDRESS} WebSockets"),
            )
                .into_response();
        };
        let Ok(place) = self.places.clone().try_acquire_owned() else {
            return (StatusCode::SERVICE_UNAVAILABLE, format!("the gateway has {MAX_SOCKETS} WebSockets"))
                .into_response();
        };
        let most = MAX_CLIENT_MESSAGE_BYTES + 1;
        upgrade.max_message_size(most).max_frame_size(most).read_buffer_size(most).on_upgrade(
            async move |socket| {
                let (id, outgoing) = (
                    ConnectionId(self.next_id.fetch_add(1, Ordering::Relaxed)),
                    Arc::new(Outgoing::default()),
                );
                if self.arrivals.send(Arrival::Opened(id, outgoing.clone())).await.is_ok() {
                    let ((sink, stream), opened) = (socket.split(), Instant::now());
                    tokio::select! {
                        _ = write(sink, &outgoing, opened) => {}
                        _ = self.read(id, stream, &outgoing, opened) => {}
                    }
                    let _ = self.arrivals.send(Arrival::Event(ServerEvent::Closed(id))).await;
                }
                drop((place, own_place));
            },
        )
    }

    async fn read(
        &self,
        id: ConnectionId,
        mut stream: SplitStream<WebSocket>,
        outgoing: &Outgoing,
        opened: Instant,
    ) -> Option<()> {
        let (mut second, mut frames) = (0, 0);
        let reason = loop {
            let frame = timeout(IDLE_TIMEOUT, stream.next()).await.ok()??;
            let age = opened.elapsed();
            frames = if std::mem::replace(&mut second, age.as_secs()) == second { frames + 1 } else { 1 };
            let event = match frame {
                _ if frames > MAX_FRAMES_PER_S => {
                    break format!("too many frames: the limit is {MAX_FRAMES_PER_S} a second");
                }
                Err(error) => break format!("the WebSocket has failed: {error}"),
                Ok(Message::Binary(bytes)) if bytes.first() == Some(&MESSAGE) => {
                    ServerEvent::Message(id, bytes.slice(1..))
                }
                Ok(Message::Binary(bytes)) if bytes.first() == Some(&DATAGRAM) => {
                    ServerEvent::Datagram(id, bytes.slice(1..))
                }
                Ok(Message::Binary(_) | Message::Text(_)) => {
                    break "a frame must be binary, and begin with 0 or 1".into();
                }
                Ok(Message::Pong(bytes)) => {
                    let sent =
                        bytes.first_chunk().map(|micros| Duration::from_micros(u64::from_le_bytes(*micros)));
                    sent.into_iter().for_each(|sent| outgoing.lock().round_trip = age.saturating_sub(sent));
                    continue;
                }
                Ok(Message::Ping(_) | Message::Close(_)) => continue,
            };
            self.arrivals.send(Arrival::Event(event)).await.ok()?;
        };
        outgoing.end(&reason);
        tokio::time::sleep(PARTING).await;
        None
    }
}

async fn write(mut sink: SplitSink<WebSocket, Message>, outgoing: &Outgoing, opened: Instant) -> Option<()> {
    let mut next_ping = opened;
    loop {
        let _ = timeout(PING_PERIOD, outgoing.filled.notified()).await;
        let (mut frames, farewell) = {
            let Queue { messages, message_bytes, datagrams, farewell, .. } = &mut *outgoing.lock();
            *message_bytes = 0;
            (
                Vec::from_iter(messages.drain(..).chain(datagrams.drain(..)).map(Message::Binary)),
                farewell.take(),
            )
        };
        if next_ping <= Instant::now() {
            frames.push(Message::Ping(Bytes::copy_from_slice(
                &(opened.elapsed().as_micros() as u64).to_le_bytes(),
            )));
            next_ping = Instant::now() + PING_PERIOD;
        }
        frames.extend(farewell.iter().flat_map(|reason| [Message::text(reason), Message::Close(None)]));
        let mut frames = futures_util::stream::iter(frames.into_iter().map(Ok));
        timeout(IDLE_TIMEOUT, sink.send_all(&mut frames)).await.ok()?.ok()?;
        if farewell.is_some() {
            // Closing a socket that the client still writes to resets it, and the reason would be lost.
            tokio::time::sleep(PARTING).await;
            return None;
        }
    }
}

struct Link {
    outgoing: Arc<Outgoing>,
    /// Since the last flush.
    datagrams: Vec<Bytes>,
    bytes: usize,
}

/// A gateway's end of all its WebSockets. Calls about one that has closed do nothing.
pub struct Sockets {
    arrivals: mpsc::Receiver<Arrival>,
    links: FxHashMap<ConnectionId, Link>,
}

impl Sockets {
    /// The longest datagram: about what fits in a packet.
    pub const MAX_DATAGRAM_BYTES: usize = cellmesh_wire::play::MAX_DATAGRAM_BYTES;

    /// None yet, and the door that they come through.
    pub fn new() -> (Self, SocketDoor) {
        let (sender, arrivals) = mpsc::channel(MAX_ARRIVALS);
        let door = SocketDoor {
            arrivals: sender,
            next_id: Arc::new(FIRST_ID.into()),
            places: Semaphore::new(MAX_SOCKETS).into(),
            quota: Arc::default(),
        };
        (Self { arrivals, links: FxHashMap::default() }, door)
    }

    /// Whether an id is a WebSocket's, and not a QUIC connection's.
    pub fn names(id: ConnectionId) -> bool {
        id.0 >= FIRST_ID
    }

    /// How many are open.
    pub fn count(&self) -> usize {
        self.links.len()
    }

    /// Appends what has happened.
    pub fn receive(&mut self, events: &mut Vec<ServerEvent>) {
        for arrival in std::iter::from_fn(|| self.arrivals.try_recv().ok()).take(MAX_ARRIVALS) {
            events.extend(match arrival {
                Arrival::Opened(id, outgoing) => {
                    self.links.insert(id, Link { outgoing, datagrams: Vec::new(), bytes: 0 });
                    Some(ServerEvent::Connected(id))
                }
                Arrival::Event(ServerEvent::Closed(id)) => {
                    self.links.remove(&id).map(|_| ServerEvent::Closed(id))
                }
                Arrival::Event(event) => Some(event),
            });
        }
    }

    /// Queues a message. Too large a backlog ends the connection.
    pub fn send_message(&mut self, id: ConnectionId, message: &[u8]) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let mut queue = link.outgoing.lock();
        (queue.message_bytes, link.bytes) =
            (queue.message_bytes + message.len(), link.bytes + message.len() + FRAME_BYTES);
        match queue.message_bytes <= MAX_SERVER_BACKLOG_BYTES {
            true => queue.messages.push([&[MESSAGE], message].concat().into()),
            false => {
                queue.farewell =
                    Some(format!("a backlog of over {MAX_SERVER_BACKLOG_BYTES} bytes of messages"))
            }
        }
    }

    /// Queues a datagram for the next flush.
    pub fn send_datagram(&mut self, id: ConnectionId, datagram: &[u8]) {
        if let Some(link) = self.links.get_mut(&id) {
            link.bytes += datagram.len() + FRAME_BYTES;
            link.datagrams.push([&[DATAGRAM], datagram].concat().into());
        }
    }

    /// Sends what is queued, in place of any datagrams that still wait. Returns about how many bytes that takes.
    pub fn flush(&mut self, id: ConnectionId) -> usize {
        let Some(link) = self.links.get_mut(&id).filter(|link| link.bytes > 0) else { return 0 };
        let packets = link.datagrams.len().max(1);
        link.outgoing.lock().datagrams = std::mem::take(&mut link.datagrams);
        link.outgoing.filled.notify_one();
        std::mem::take(&mut link.bytes) + packets * PACKET_BYTES
    }

    /// The time that its last ping took.
    pub fn round_trip(&self, id: ConnectionId) -> Duration {
        self.links.get(&id).map_or(Duration::ZERO, |link| link.outgoing.lock().round_trip)
    }

    /// Sends the messages that are queued, and then the reason. No `Closed` event follows.
    pub fn close(&mut self, id: ConnectionId, reason: &str) {
        self.links.remove(&id).into_iter().for_each(|link| link.outgoing.end(reason));
    }
}
