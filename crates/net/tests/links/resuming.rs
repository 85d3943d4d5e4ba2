//! Links between named nodes outlive their connections.

use cellmesh_net::links::LinkEvent;
use cellmesh_wire::node::Action;

use crate::harness::*;

fn relayed_pair() -> (Node, Node, Relay) {
    let (mut cell, mut gateway) = pair();
    let mut relay = Relay::to(cell.address());
    gateway.open(CELL, relay.address());
    cell.send(GATEWAY, "up");
    run(&mut cell, &mut gateway, |_, gateway| {
        relay.turn();
        gateway.events.pop().is_some()
    });
    (cell, gateway, relay)
}

#[test]
fn frames_arrive_once_and_in_order_however_often_the_connection_is_cut() {
    let (mut cell, mut gateway, mut relay) = relayed_pair();
    let frames = numbered(120);
    let (mut unsent, mut cuts) = (frames.iter(), 0);
    run(&mut cell, &mut gateway, |cell, gateway| {
        if let Some(bytes) = unsent.next() {
            cell.send(GATEWAY, bytes.clone());
            gateway.send(CELL, bytes.clone());
        }
        relay.turn();
        // Within the handshake, within a frame, and after several.
        if relay.carried_bytes > [700, 100_000, 900_000][cuts % 3] {
            relay.cut();
            cuts += 1;
        }
        cell.events.len() >= frames.len() && gateway.events.len() >= frames.len()
    });
    assert!(cuts > 9);
    assert!(cell.events.into_iter().eq(frames.iter().map(|bytes| frame(GATEWAY, bytes.clone()))));
    assert!(gateway.events.into_iter().eq(frames.iter().map(|bytes| frame(CELL, bytes.clone()))));
}

#[test]
fn a_closing_link_resumes_to_deliver_its_last_frame() {
    let (mut cell, mut gateway, mut relay) = relayed_pair();
    cell.send(GATEWAY, "last");
    cell.links.apply(Action::Close(GATEWAY));
    cell.links.flush();
    relay.cut();
    run(&mut cell, &mut gateway, |_, gateway| {
        relay.turn();
        gateway.events.len() >= 2
    });
    assert_eq!(gateway.events, [frame(CELL, "last"), LinkEvent::Lost(CELL)]);
}

#[test]
fn a_link_that_the_other_node_does_not_remember_is_lost_rather_than_resumed() {
    let (_cell, mut gateway, mut relay) = relayed_pair();
    let mut restarted = Node::named(CELL);
    gateway.open(CELL, restarted.address());
    gateway.send(CELL, "for the old one");
    relay.cut();
    run(&mut restarted, &mut gateway, |_, gateway| !gateway.events.is_empty());
    assert_eq!(gateway.events, [LinkEvent::Lost(CELL)]);
    assert_eq!(restarted.events, []);
}
