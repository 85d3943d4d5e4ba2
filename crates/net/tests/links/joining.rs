//! Reaching the master, and each way in which that fails.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use cellmesh_net::links::{LinkError, LinkEvent, Secret};
use cellmesh_wire::node::Peer;

use crate::harness::*;

/// A socket that holds a port without listening on it, and its address.
fn closed_port() -> (socket2::Socket, String) {
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = socket.local_addr().unwrap().as_socket().unwrap().to_string();
    (socket, address)
}

#[test]
fn masters_are_tried_in_turn_and_each_caller_is_fresh() {
    let (mut master, _first) = joined();
    let ((_held, dead), mut second) = (closed_port(), Node::unnamed());
    let addresses = [dead, master.address().to_string()];
    second.join(&mut master, &addresses).unwrap();
    assert_eq!(second.links.local_ip_toward_master(), Some([127, 0, 0, 1].into()));
    second.send(Peer::Master, "hello");
    run(&mut master, &mut second, |master, _| !master.events.is_empty());
    assert_eq!(master.events, [frame(Peer::Caller(2), "hello")]);
}

#[test]
fn either_end_of_a_master_link_learns_that_the_other_died() {
    let (mut master, _) = joined();
    let (_, mut node) = joined();
    run(&mut master, &mut node, |master, node| !master.events.is_empty() && !node.events.is_empty());
    assert_eq!(master.events, [LinkEvent::Lost(Peer::Caller(1))]);
    assert_eq!(node.events, [LinkEvent::Lost(Peer::Master)]);
}

#[test]
fn a_wrong_secret_is_refused_with_that_reason() {
    let mut master = Node::named(Peer::Master);
    let addresses = [master.address().to_string()];
    let error = Node::with_secret("wrong").join(&mut master, &addresses).unwrap_err();
    assert_eq!(error.to_string(), format!("the master at {} refused this node: wrong secret", addresses[0]));
    assert_eq!(master.events, []);
}

#[test]
fn a_cell_is_not_taken_for_a_master() {
    let mut cell = Node::named(CELL);
    let addresses = [cell.address().to_string()];
    let error = Node::unnamed().join(&mut cell, &addresses).unwrap_err();
    assert!(matches!(&error, LinkError::NotAMaster { cause, .. } if cause.contains("is cell 1")), "{error}");
}

#[test]
fn a_web_server_is_not_taken_for_a_master() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let addresses = [listener.local_addr().unwrap().to_string()];
    let web = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").unwrap();
        _ = stream.read_to_end(&mut Vec::new());
    });
    let error =
        Node::unnamed().links.connect_master(&addresses, PATIENCE, &AtomicBool::new(false)).unwrap_err();
    assert!(matches!(error, LinkError::NotAMaster { .. }), "{error}");
    web.join().unwrap();
}

#[test]
fn joining_gives_up_for_a_reason() {
    let ((_held, dead), mut node) = (closed_port(), Node::unnamed());
    let mut join = |addresses: &[String], stop| {
        node.links.connect_master(addresses, Duration::from_millis(50), &AtomicBool::new(stop)).unwrap_err()
    };
    let dead = [dead];
    assert!(matches!(join(&dead, false), LinkError::Unreachable { addresses, .. } if addresses == dead[0]));
    assert!(matches!(join(&dead, true), LinkError::Stopped));
    assert!(matches!(join(&["127.0.0.1".to_owned()], false), LinkError::BadAddress(_)));
    assert!(matches!(join(&[], false), LinkError::NoAddress));
    node.turn();
    assert_eq!(node.events, []);
}

#[test]
fn a_secret_matches_only_its_text_and_never_shows_it() {
    let secret = Secret::new("right");
    assert!(secret.matches("right") && !secret.matches("righ") && !Secret::random().matches(""));
    assert_eq!(format!("{secret:?}"), "Secret(hidden)");
}
