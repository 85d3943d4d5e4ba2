//! What is sent arrives.

use std::net::UdpSocket;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_net::quic::limits::{IDLE_TIMEOUT, MAX_CLIENT_MESSAGE_BYTES, MAX_SERVER_MESSAGE_BYTES};
use cellmesh_net::quic::{ClientEvent, QuicClient, QuicServer, ServerEvent};

use crate::harness::*;

fn messages(largest: usize) -> Vec<Bytes> {
    [0, 1, largest, 3000, 0, 17]
        .into_iter()
        .map(|bytes| (0..bytes).map(|i| (i % 251) as u8).collect())
        .collect()
}

#[test]
fn messages_up_to_the_limits_arrive_in_order_despite_loss() {
    let mut pair = Pair::connected();
    pair.relay.loss_percent = 2;
    let (id, up, down) = (pair.id, messages(MAX_CLIENT_MESSAGE_BYTES), messages(MAX_SERVER_MESSAGE_BYTES));
    up.iter().for_each(|message| pair.client.send_message(message));
    down.iter().for_each(|message| pair.server.send_message(id, message));
    pair.run(|pair| pair.server_events.len() >= up.len() && pair.client_events.len() >= down.len());
    assert!(
        pair.server_events.into_iter().eq(up.into_iter().map(|message| ServerEvent::Message(id, message)))
    );
    assert!(pair.client_events.into_iter().eq(down.into_iter().map(ClientEvent::Message)));
}

#[test]
fn the_server_may_speak_first_and_a_client_before_it_is_connected() {
    let mut pair = Pair::connected();
    pair.server.send_message(pair.id, b"welcome");
    pair.run(|pair| pair.client_events == [ClientEvent::Message("welcome".into())]);

    let mut pair = Pair::connecting(9, |_| {});
    pair.client.send_message(b"hello");
    pair.run(|pair| pair.server_events.len() >= 2);
    assert!(
        matches!(&pair.server_events[..], [ServerEvent::Connected(_), ServerEvent::Message(_, it)] if it == "hello")
    );
}

#[test]
fn several_datagrams_leave_in_one_flush() {
    let mut pair = Pair::connected();
    let full = pair.server.max_datagram(pair.id);
    let datagrams = [full, 10, 10, full, 0, full].map(|bytes| Bytes::from(vec![3; bytes]));
    datagrams.iter().for_each(|datagram| pair.server.send_datagram(pair.id, datagram));
    pair.run(|pair| !pair.client_events.is_empty());
    assert_eq!(pair.client_events, datagrams.map(ClientEvent::Datagram));
}

#[test]
fn a_silent_connection_stays_open_even_if_it_is_never_flushed() {
    let mut pair = Pair::connecting(1, |_| {});
    pair.run_for(2 * IDLE_TIMEOUT);
    assert_eq!(pair.client_events, [ClientEvent::Connected]);
    assert!(matches!(pair.server_events[..], [ServerEvent::Connected(_)]));
}

#[test]
fn garbage_disturbs_no_connection() {
    let mut pair = Pair::connected();
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    for first in 0..=255 {
        // With a long header, this is the start of a version 1 packet.
        let mut garbage = vec![first, 0, 0, 0, 1, 8];
        garbage.extend((0..1800).map(|i: usize| (i * usize::from(first)) as u8));
        for bytes in [0, 1, 30, 1200, 1800] {
            stranger.send_to(&garbage[..bytes], pair.server.local_address()).unwrap();
        }
        pair.step();
    }
    pair.client.send_message(b"still here");
    pair.run_for(Duration::from_millis(200));
    assert_eq!(pair.server_events, [ServerEvent::Message(pair.id, "still here".into())]);
}

#[test]
fn both_ends_can_move_between_threads() {
    fn is_send<T: Send>() {}
    is_send::<QuicClient>();
    is_send::<QuicServer>();
}
