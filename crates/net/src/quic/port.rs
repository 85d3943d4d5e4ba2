//! One UDP port that several servers share, each with a socket of its own.
//!
//! A connection id names its server, and the kernel picks the socket by that id rather than by the sender's address. So
//! a client whose address changes stays with its server, clients behind one relay are spread like any others, and the
//! servers never pass a packet between them. A client's first packets bear an id that it chose at random.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use mio::net::UdpSocket;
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
    use nix::libc::{self, BPF_A, BPF_ABS, BPF_ALU, BPF_B, BPF_H, BPF_JMP, BPF_LD, BPF_RET};
    use nix::sys::socket::{setsockopt, sockopt};
    use socket2::{Domain, Socket, Type};

    /// The bit of a packet's first byte that marks a long header, and where each header has the id (RFC 8999).
    const LONG_HEADER: u32 = 0x80;
    const LONG_ID_OFFSET: u32 = 6;
    const SHORT_ID_OFFSET: u32 = 1;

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

    // Classic BPF, which needs no privilege. Its result counts sockets in the order in which they were bound, and is
    // zero for a packet too short to have an id.
    let step =
        |code: u32, k, skip_if_false| libc::sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let mut steps = [
        step(BPF_LD | BPF_B | BPF_ABS, 0, 0),
        step(BPF_JMP | libc::BPF_JSET, LONG_HEADER, 2),
        step(BPF_LD | BPF_H | BPF_ABS, LONG_ID_OFFSET, 0),
        step(BPF_JMP | libc::BPF_JA, 1, 0),
        step(BPF_LD | BPF_H | BPF_ABS, SHORT_ID_OFFSET, 0),
        step(BPF_ALU | libc::BPF_MOD, count as u32, 0),
        step(BPF_RET | BPF_A, 0, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    setsockopt(first, sockopt::AttachReusePortCbpf, &program)?;
    Ok(others)
}

#[cfg(not(target_os = "linux"))]
fn share(_: &UdpSocket, _: usize) -> io::Result<Vec<UdpSocket>> {
    Err(io::Error::other("that needs Linux"))
}

fn enlarge_buffers(socket: &UdpSocket) {
    let options = SockRef::from(socket);
    // Linux grants what it can; other systems refuse a size over their limit, so ask for less until they agree.
    let sizes = || std::iter::successors(Some(SOCKET_BUFFER_BYTES), |bytes| Some(bytes / 2)).take(6);
    sizes().find(|bytes| options.set_recv_buffer_size(*bytes).is_ok());
    sizes().find(|bytes| options.set_send_buffer_size(*bytes).is_ok());
}
