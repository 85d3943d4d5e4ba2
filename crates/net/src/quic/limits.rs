//! The bounds on a QUIC connection that its users can meet.

use std::time::Duration;

/// The largest message from a server. A larger one closes the connection.
pub const MAX_SERVER_MESSAGE_BYTES: usize = 1 << 20;
/// The largest message from a client. A larger one closes the connection.
pub const MAX_CLIENT_MESSAGE_BYTES: usize = 8 << 10;
/// The most bytes of messages that may wait for one client, beyond those in flight, before it is closed.
pub const MAX_SERVER_BACKLOG_BYTES: usize = 4 << 20;
/// The most bytes of messages that may wait for the server, beyond those in flight, before the client closes.
pub const MAX_CLIENT_BACKLOG_BYTES: usize = 256 << 10;
/// The most datagrams that wait for a flush. One more displaces the oldest.
pub const MAX_QUEUED_DATAGRAMS: usize = 32;
/// The most packets in one flush of one connection: a burst that a default socket buffer can take.
pub const MAX_PACKETS_PER_FLUSH: usize = 64;
/// The largest UDP payload that is sent: what QUIC may assume of any path.
pub const MAX_PACKET_BYTES: usize = 1200;
/// The bytes of a close reason that reach the client.
pub const MAX_REASON_BYTES: usize = 512;
/// How long a connection lasts without a packet from the other end.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client with nothing to say holds its acknowledgements back.
pub const CLIENT_QUIET: Duration = Duration::from_millis(100);
/// The most servers, and so gateway threads, behind one port.
pub const MAX_SERVERS_PER_PORT: usize = 64;
/// Asked of the kernel for each direction of a server's socket: room for the inputs that arrive while it is flushing.
pub const SOCKET_BUFFER_BYTES: usize = 8 << 20;
/// The most packets that an impaired client holds in each direction. Further ones are lost.
pub const MAX_HELD_PACKETS: usize = 4096;
