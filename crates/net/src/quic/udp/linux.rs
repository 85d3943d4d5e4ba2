//! `recvmmsg` and `sendmmsg`, with buffers that all the sockets of a thread share.

use std::cell::RefCell;
use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::sys::socket::{self, ControlMessageOwned, MsgFlags, MultiHeaders, SockaddrStorage, sockopt};
use nix::sys::time::TimeSpec;

use super::{BATCH_PACKETS, Kind, Packet, RECEIVE_BYTES};
use crate::pool;

/// Each place in a batch has to be set up, and a client seldom has more than a packet waiting.
const CLIENT_BATCH_PACKETS: usize = 4;

struct Inbox {
    /// One set for each `Kind`: the kernel shortens the lengths in a header to what it wrote, and nix never resets them.
    headers: [MultiHeaders<SockaddrStorage>; 3],
    buffers: Box<[[u8; RECEIVE_BYTES]]>,
}

thread_local! {
    static INBOX: RefCell<Inbox> = RefCell::new(Inbox {
        headers: [(); 3].map(|()| MultiHeaders::preallocate(BATCH_PACKETS, Some(nix::cmsg_space!(TimeSpec)))),
        buffers: vec![[0; RECEIVE_BYTES]; BATCH_PACKETS].into(),
    });
}

/// Asks the kernel to note when each packet arrives.
pub fn time_arrivals(socket: &impl AsFd) {
    // Where a sandbox refuses, packets are timed as they are read.
    _ = socket::setsockopt(socket, sockopt::ReceiveTimestampns, &true);
}

/// Appends up to one batch of packets. True if more may wait.
pub fn receive(socket: &impl AsRawFd, kind: Kind, packets: &mut Vec<Packet>) -> io::Result<bool> {
    INBOX.with_borrow_mut(|Inbox { headers, buffers }| {
        let mut buffers = buffers.iter_mut();
        let mut slices: [_; BATCH_PACKETS] =
            std::array::from_fn(|_| [IoSliceMut::new(buffers.next().map_or(&mut [], |buffer| buffer))]);
        let headers = &mut headers[kind as usize];
        let slices =
            &mut slices[..if matches!(kind, Kind::Client) { CLIENT_BATCH_PACKETS } else { BATCH_PACKETS }];
        let most = slices.len();
        let messages = match socket::recvmmsg(socket.as_raw_fd(), headers, slices, MsgFlags::empty(), None) {
            Ok(messages) => messages,
            Err(Errno::EAGAIN) => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        let before = packets.len();
        packets.extend(messages.map(|message| Packet {
            bytes: pool::copy(message.iovs().next().unwrap_or_default()),
            from: message.address.as_ref().and_then(to_std),
            arrival: message.cmsgs().ok().and_then(|mut controls| controls.find_map(arrival)),
        }));
        Ok(packets.len() - before == most)
    })
}

fn to_std(address: &SockaddrStorage) -> Option<SocketAddr> {
    let v4 = address.as_sockaddr_in().map(|address| SocketAddr::from(*address));
    v4.or_else(|| address.as_sockaddr_in6().map(|address| SocketAddr::from(*address)))
}

fn arrival(control: ControlMessageOwned) -> Option<SystemTime> {
    let ControlMessageOwned::ScmTimestampns(time) = control else { return None };
    SystemTime::UNIX_EPOCH.checked_add(Duration::from(time))
}

/// Sends a packet to each target, for up to one batch. What the kernel refuses is lost, as it might be on the way.
#[cfg(feature = "server")]
pub fn send(socket: &impl AsRawFd, packets: &[Vec<u8>; BATCH_PACKETS], targets: &[SocketAddr]) {
    thread_local! {
        static HEADERS: RefCell<MultiHeaders<SockaddrStorage>> =
            RefCell::new(MultiHeaders::preallocate(BATCH_PACKETS, None));
    }

    let slices = packets.each_ref().map(|packet| [io::IoSlice::new(packet)]);
    let addresses: [_; BATCH_PACKETS] =
        std::array::from_fn(|index| targets.get(index).map(|to| (*to).into()));
    let mut next = 0;
    while next < targets.len() {
        let (slices, addresses) = (&slices[next..targets.len()], &addresses[next..targets.len()]);
        let sent = HEADERS.with_borrow_mut(|headers| {
            socket::sendmmsg(socket.as_raw_fd(), headers, slices, addresses, [], MsgFlags::empty())
                .map(Iterator::count)
        });
        match sent {
            Ok(count) => next += count.max(1),
            Err(Errno::EAGAIN) => return,
            // The error is the first packet's, and one unreachable client must not cost the others theirs.
            Err(_) => next += 1,
        }
    }
}
