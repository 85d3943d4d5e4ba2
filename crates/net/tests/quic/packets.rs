//! A game's steady load costs one packet for each datagram, and not one more.

use std::time::Duration;

use cellmesh_net::quic::limits::MAX_PACKET_BYTES;
use cellmesh_net::quic::{ClientEvent, Impairment, ServerEvent};

use crate::harness::*;

fn numbers_received(pair: &mut Pair) -> Vec<u16> {
    let number = |event| match event {
        ClientEvent::Datagram(bytes) => u16::from_le_bytes([bytes[0], bytes[1]]),
        other => panic!("{other:?}"),
    };
    pair.client_events.drain(..).map(number).collect()
}

/// The packets that the server and the client send in 450 flushes, after the handshake's last frames have left.
fn steady_packets(pair: &mut Pair, loss_percent: u64) -> (u64, u64) {
    pair.play(0..15);
    pair.client_events.clear();
    pair.relay.loss_percent = loss_percent;
    let (down, up) = (pair.relay.server_packets, pair.client.traffic().up_packets);
    pair.play(15..465);
    (pair.relay.server_packets - down, pair.client.traffic().up_packets - up)
}

#[test]
fn one_packet_leaves_for_each_flush_and_for_each_input() {
    let mut pair = Pair::connected();
    assert_eq!(steady_packets(&mut pair, 0), (450, 900));
    assert!(numbers_received(&mut pair).into_iter().eq(15..465));
    assert!(pair.relay.largest_packet <= MAX_PACKET_BYTES);
}

#[test]
fn loss_and_delay_neither_hold_datagrams_back_nor_add_packets() {
    let mut pair = Pair::connected_over(Duration::from_millis(100));
    assert_eq!(steady_packets(&mut pair, 2), (450, 900));
    assert!(numbers_received(&mut pair).len() > 430);
    let round_trip = pair.client.traffic().round_trip;
    assert!((80..120).contains(&round_trip.as_millis()), "{round_trip:?}");
}

#[test]
fn an_impaired_client_loses_and_delays_both_ways_and_congestion_control_holds_nothing_back() {
    let (delay, jitter) = (Duration::from_millis(50), Duration::from_millis(10));
    let mut pair = Pair::impaired(Impairment { delay, jitter, loss: 0.02, seed: 1 }).established();
    assert_eq!(steady_packets(&mut pair, 0), (450, 900));
    let (down, up) = (numbers_received(&mut pair).len(), pair.server_events.len());
    assert!((430..448).contains(&down) && (895..922).contains(&up), "{down} of 450, {up} of 930");
    let round_trip = pair.client.traffic().round_trip;
    assert!((95..130).contains(&round_trip.as_millis()), "{round_trip:?}");

    pair.client.send_message(b"last");
    pair.client.close(pair.now);
    pair.step();
    assert!(
        pair.server_events
            .ends_with(&[ServerEvent::Message(pair.id, "last".into()), ServerEvent::Closed(pair.id)])
    );
}

#[test]
fn datagrams_held_back_in_an_outage_do_not_pile_up() {
    let mut pair = Pair::connected();
    pair.play(0..15);
    pair.client_events.clear();
    pair.relay.loss_percent = 100;
    pair.play(15..60);
    pair.relay.loss_percent = 0;
    pair.play(60..120);
    let numbers = numbers_received(&mut pair);
    assert!(numbers.iter().all(|number| *number >= 60), "{numbers:?}");
    assert!(numbers.ends_with(&[117, 118, 119]), "{numbers:?}");
}

#[test]
fn a_stalled_client_is_sent_only_a_window_and_a_few_probes() {
    let mut pair = Pair::connected();
    pair.play(0..15);
    pair.relay.loss_percent = 100;
    let before = pair.relay.server_packets;
    pair.play(15..135);
    // Each is remembered until it is acknowledged or given up.
    let sent = pair.relay.server_packets - before;
    assert!(sent < 40, "{sent} packets in 120 flushes");
}

#[test]
#[cfg(target_os = "linux")]
fn the_wait_in_the_servers_socket_is_no_part_of_the_round_trip() {
    const WAIT: Duration = Duration::from_millis(30);
    let mut pair = Pair::connected();
    pair.play(0..5);
    for _ in 0..20 {
        pair.client.send_datagram(b"input");
        pair.client.flush(pair.now);
        pair.relay.turn(pair.now);
        let sent = std::time::Instant::now();
        std::thread::sleep(WAIT);
        pair.now += sent.elapsed();
        pair.server.receive(pair.now, &mut pair.server_events);
        pair.server.send_datagram(pair.id, b"state");
        pair.server.flush(pair.now, pair.id);
        pair.server.send_batch();
        pair.relay.turn(pair.now);
        pair.now += WAIT / 6;
        pair.client.receive(pair.now, &mut pair.client_events);
    }
    let round_trip = pair.client.traffic().round_trip;
    assert!(round_trip < WAIT / 2, "{round_trip:?}");
}

#[test]
fn flushes_report_every_byte_that_the_client_receives() {
    let mut pair = Pair::connecting(9, |_| {});
    pair.run(|pair| !pair.server_events.is_empty());
    let ServerEvent::Connected(id) = pair.server_events[0] else { panic!() };
    pair.id = id;
    pair.play(0..15);
    assert_eq!(pair.flushed_bytes, pair.client.traffic().down_bytes);
}

#[test]
fn an_established_connection_sends_nothing_when_it_receives() {
    let mut pair = Pair::connected();
    pair.play(0..5);
    pair.step();
    let before = pair.relay.server_packets;
    for _ in 1..STEPS_PER_FLUSH {
        pair.client.send_message(b"acknowledge this");
        pair.step();
    }
    assert_eq!(pair.relay.server_packets, before);
}
