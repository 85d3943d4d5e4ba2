//! One UDP port that several servers share, each with a socket of its own.
//!
//! A connection id names its server, and the kernel picks the socket by that id rather than by the sender's address. So
//! a client whose address changes stays with its server, clients behind one relay are spread like any others, and the
//! servers never pass a packet between them. A client's first packets bear an id that it chose at random,
//! and go where that leads, or to the server that has been chosen for newcomers.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use mio::net::UdpSocket;
use mio::{Events, Interest, Poll, Token};
use quinn_proto::{ConnectionId, ConnectionIdGenerator, HashedConnectionIdGenerator, InvalidCid};
use socket2::SockRef;

use super::limits::{MAX_SERVERS_PER_PORT, SOCKET_BUFFER_BYTES};
use super::udp;

/// Makes the connection ids that lead to one of a port's sockets.
pub(super) struct SteeredIds {
    ids: HashedConnectionIdGenerator,
    socket: usize,
    sockets: usize,
}

impl SteeredIds {
    pub fn new(socket: usize, sockets: usize) -> Self {
        Self { ids: HashedConnectionIdGenerator::new(), socket, sockets }
    }
}

impl ConnectionIdGenerator for SteeredIds {
    fn generate_cid(&mut self) -> ConnectionId {
        // Drawing until one fits leaves an id as random as it can be, and its check intact.
        loop {
            let id = self.ids.generate_cid();
            if usize::from(u16::from_be_bytes([id[0], id[1]])) % self.sockets == self.socket {
                return id;
            }
        }
    }

    fn validate(&self, id: &ConnectionId) -> Result<(), InvalidCid> {
        self.ids.validate(id)
    }

    fn cid_len(&self) -> usize {
        self.ids.cid_len()
    }

    fn cid_lifetime(&self) -> Option<Duration> {
        None
    }
}

/// Opens `count` sockets on one port, or a single one where the system cannot steer packets between them.
pub(super) fn open(address: SocketAddr, count: usize) -> io::Result<Vec<UdpSocket>> {
    // The first is bound unshared, so that a port in use is an error even if its holder shares it.
    let mut sockets = vec![UdpSocket::bind(address)?];
    if count > 1 {
        match share(&sockets[0], count.min(MAX_SERVERS_PER_PORT)) {
            Ok(others) => sockets.extend(others),
            Err(error) => {
                tracing::warn!("one thread serves UDP {address}, as the port cannot be shared: {error}")
            }
        }
    }
    sockets.iter().for_each(enlarge_buffers);
    sockets.iter().for_each(udp::time_arrivals);
    Ok(sockets)
}

#[cfg(target_os = "linux")]
fn share(first: &UdpSocket, count: usize) -> io::Result<Vec<UdpSocket>> {
    use socket2::{Domain, Socket, Type};

    let address = first.local_addr()?;
    SockRef::from(first).set_reuse_port(true)?;
    let join = |_| {
        let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
        socket.set_reuse_port(true)?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        Ok(UdpSocket::from_std(socket.into()))
    };
    let others = (1..count).map(join).collect::<io::Result<_>>()?;
    steer(first, count, None)?;
    Ok(others)
}

/// Tells the kernel how to pick among the `count` sockets of this one's port.
#[cfg(target_os = "linux")]
pub(super) fn steer(socket: &UdpSocket, count: usize, for_newcomers: Option<usize>) -> io::Result<()> {
    use nix::libc::{self, BPF_A, BPF_ABS, BPF_ALU, BPF_B, BPF_H, BPF_JMP, BPF_LD, BPF_RET};
    use nix::sys::socket::{setsockopt, sockopt};

    /// The bit of a packet's first byte that marks a long header, and where each header has the id (RFC 8999).
    const LONG_HEADER: u32 = 0x80;
    const LONG_ID_LENGTH_OFFSET: u32 = 5;
    const LONG_ID_OFFSET: u32 = 6;
    const SHORT_ID_OFFSET: u32 = 1;

    // Classic BPF, which needs no privilege. Its result counts sockets in the order in which they were bound, and is
    // zero for a packet too short to have an id. A test's two numbers are the steps to skip if it holds and if not.
    let test = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let step = |code, k| test(code, k, 0, 0);
    let our_id_bytes = HashedConnectionIdGenerator::from_key(0).cid_len() as u32;
    let mut steps = [
        step(BPF_LD | BPF_B | BPF_ABS, 0),
        test(BPF_JMP | libc::BPF_JSET, LONG_HEADER, 0, 5),
        // An id of another length than ours is a newcomer's.
        step(BPF_LD | BPF_B | BPF_ABS, LONG_ID_LENGTH_OFFSET),
        test(BPF_JMP | libc::BPF_JEQ, our_id_bytes, 1, for_newcomers.is_none().into()),
        step(BPF_RET, for_newcomers.unwrap_or(0) as u32),
        step(BPF_LD | BPF_H | BPF_ABS, LONG_ID_OFFSET),
        step(BPF_JMP | libc::BPF_JA, 1),
        step(BPF_LD | BPF_H | BPF_ABS, SHORT_ID_OFFSET),
        step(BPF_ALU | libc::BPF_MOD, count as u32),
        step(BPF_RET | BPF_A, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    Ok(setsockopt(socket, sockopt::AttachReusePortCbpf, &program)?)
}

#[cfg(not(target_os = "linux"))]
fn share(first: &UdpSocket, count: usize) -> io::Result<Vec<UdpSocket>> {
    steer(first, count, None).map(|()| Vec::new())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn steer(_: &UdpSocket, _: usize, _: Option<usize>) -> io::Result<()> {
    Err(io::Error::other("that needs Linux"))
}

/// True if a packet is waiting, or arrives within `timeout`.
pub(super) fn wait(socket: &mut UdpSocket, timeout: Duration) -> io::Result<bool> {
    let (mut poll, mut ready) = (Poll::new()?, Events::with_capacity(1));
    poll.registry().register(socket, Token(0), Interest::READABLE)?;
    let polled = poll.poll(&mut ready, Some(timeout));
    poll.registry().deregister(socket)?;
    match polled {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(!ready.is_empty()),
    }
}

fn enlarge_buffers(socket: &UdpSocket) {
    let options = SockRef::from(socket);
    // Linux grants what it can; other systems refuse a size over their limit, so ask for less until they agree.
    let sizes = || std::iter::successors(Some(SOCKET_BUFFER_BYTES), |bytes| Some(bytes / 2)).take(6);
    sizes().find(|bytes| options.set_recv_buffer_size(*bytes).is_ok());
    sizes().find(|bytes| options.set_send_buffer_size(*bytes).is_ok());
}
