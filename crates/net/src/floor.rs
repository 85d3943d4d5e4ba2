//! What this machine takes for a packet, with nothing but the kernel's batched calls.

use std::io::{self, IoSlice, IoSliceMut};
use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::Duration;

use cpu_time::ThreadTime;
use nix::sys::socket::{self, MsgFlags, MultiHeaders, SockaddrIn};

const CLIENTS: usize = 500;
const BATCH: usize = 50;
const ROUNDS: u32 = 100;
const INPUT: [u8; 30] = [0; 30];
const UPDATE: [u8; 1100] = [0; 1100];

fn bind() -> io::Result<(UdpSocket, Option<SockaddrIn>)> {
    let socket = UdpSocket::bind("127.0.0.1:0")?;
    socket.set_read_timeout(Some(Duration::from_secs(1)))?;
    let SocketAddr::V4(address) = socket.local_addr()? else { return Err(io::ErrorKind::Unsupported.into()) };
    Ok((socket, Some(address.into())))
}

/// The CPU to read a 30-byte datagram from one of 500 clients and send it 1,100 bytes, on loopback.
pub fn udp_floor() -> io::Result<Duration> {
    let (server, _) = bind()?;
    let (clients, addresses): (Vec<_>, Vec<_>) = (0..CLIENTS).map(|_| bind()).collect::<io::Result<_>>()?;
    let (mut from, mut to) =
        (MultiHeaders::<()>::preallocate(BATCH, None), MultiHeaders::preallocate(BATCH, None));
    let (mut inputs, mut update, mut spent) = ([INPUT; BATCH], UPDATE, Duration::ZERO);
    let (address, updates) = (server.local_addr()?, [[IoSlice::new(&UPDATE)]; BATCH]);
    for (clients, addresses) in (0..ROUNDS).flat_map(|_| clients.chunks(BATCH).zip(addresses.chunks(BATCH))) {
        clients.iter().try_for_each(|client| client.send_to(&INPUT, address).map(drop))?;
        let mut inputs = inputs.each_mut().map(|input| [IoSliceMut::new(input)]);
        let started = ThreadTime::try_now()?;
        socket::recvmmsg(server.as_raw_fd(), &mut from, &mut inputs, MsgFlags::empty(), None)?;
        socket::sendmmsg(server.as_raw_fd(), &mut to, &updates, addresses, [], MsgFlags::empty())?;
        spent += started.elapsed();
        clients.iter().try_for_each(|client| client.recv(&mut update).map(drop))?;
    }
    Ok(spent / (ROUNDS * CLIENTS as u32))
}
