//! The one UDP socket on which a host of a cooperative world talks to all others.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token, Waker};

use crate::links::LinkWaker;

/// The most datagrams that are read in one call, so that a flood cannot stop the ticks.
const MAX_READ: usize = 512;
/// Asked of the kernel, which may give less.
const BUFFER_BYTES: usize = 2 << 20;

/// A socket, and a way to wait for it.
pub struct PeerSocket {
    socket: UdpSocket,
    poll: Poll,
    events: Events,
    waker: LinkWaker,
    has_more: bool,
}

impl PeerSocket {
    /// Listens at an address.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let (socket, poll) = (std::net::UdpSocket::bind(address)?, Poll::new()?);
        socket.set_nonblocking(true)?;
        let _ = socket2::SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES);
        let mut socket = UdpSocket::from_std(socket);
        poll.registry().register(&mut socket, Token(0), Interest::READABLE)?;
        let waker = LinkWaker(Arc::new(Waker::new(poll.registry(), Token(1))?));
        Ok(Self { socket, poll, events: Events::with_capacity(4), waker, has_more: false })
    }

    /// Where it listens.
    pub fn local_address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Ends a wait from another thread.
    pub fn waker(&self) -> LinkWaker {
        self.waker.clone()
    }

    /// Sends a datagram. One that the system will not take is lost, as it could be anywhere on its way.
    pub fn send(&self, to: SocketAddr, packet: &[u8]) {
        if let Err(error) = self.socket.send_to(packet, to) {
            tracing::debug!("cannot send to {to}: {error}");
        }
    }

    /// Waits at most `timeout` for datagrams, and gives each to `take`, cut to the buffer's length.
    pub fn receive(
        &mut self,
        timeout: Duration,
        buffer: &mut [u8],
        mut take: impl FnMut(SocketAddr, &[u8]),
    ) -> io::Result<()> {
        match self.poll.poll(&mut self.events, Some(if self.has_more { Duration::ZERO } else { timeout })) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => self.has_more = true,
        }
        for _ in 0..MAX_READ {
            match self.socket.recv_from(buffer) {
                Ok((length, from)) => take(from, &buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.has_more = false;
                    break;
                }
                // Some systems report here that an earlier datagram found nobody, or that this one was too long.
                Err(_) => {}
            }
        }
        Ok(())
    }
}
