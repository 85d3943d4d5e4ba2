//! The clients' end of the simulation, and a transport that costs what QUIC does.

use cellmesh_wire::play::MAX_DATAGRAM_BYTES;
use std::borrow::BorrowMut;
use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_client::{Client, Contact};
use cellmesh_gateway::{ClientLink, Clients, Gateway};
use cellmesh_wire::play::{FromClient, Uplink};
use cellmesh_wire::{Time, encode};

use crate::check::Checker;
use crate::line::{Line, wire_bytes};
use crate::network::{Conditions, End, Link, Network, Payload};

/// Either end gives up a connection that has been cut for this long. One that is only quiet is kept alive.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// Each connection is an end of its own: its client's index, and above so many bits the count of those before.
const INDEX_BITS: u32 = 20;

/// The client whose connection an end or a link is.
pub(crate) fn index_of(end: usize) -> usize {
    end % (1 << INDEX_BITS)
}

#[derive(Debug)]
pub(crate) struct Visitor<C> {
    pub client: C,
    /// The node that is its gateway.
    pub gateway: usize,
    /// Its present connection.
    pub end: usize,
    /// The one to the gateway that it is moving to, with that gateway, and the last that it has made.
    next: Option<(usize, usize)>,
    last_end: usize,
    /// The one that it has moved from, and has yet to close.
    former: Option<(usize, usize)>,
    /// Whether they carry nothing any more, and when the client can next make another.
    pub is_cut: bool,
    pub offline_until: Time,
    last_heard: Option<Time>,
    /// What the cells call its visit, once it has had an entity, and which world they are of: the next may use that name again.
    session: Option<(cellmesh_wire::SessionId, usize)>,
    /// Why its visit has ended.
    pub closed: Option<String>,
    /// What has arrived in the last second.
    arrivals: VecDeque<(Time, usize)>,
    pub down_bytes_per_s_max: u64,
    pub received_bytes: u64,
    pub stalled_until: Time,
    /// What is reliable, and has come during a stall.
    unread: Vec<(usize, Payload)>,
}

impl<C: BorrowMut<Client>> Visitor<C> {
    pub fn new(client: C, end: usize, gateway: usize) -> Self {
        Self {
            client,
            gateway,
            end,
            next: None,
            last_end: end,
            former: None,
            is_cut: false,
            offline_until: Time(0),
            last_heard: None,
            session: None,
            closed: None,
            arrivals: VecDeque::new(),
            down_bytes_per_s_max: 0,
            received_bytes: 0,
            stalled_until: Time(0),
            unread: Vec::new(),
        }
    }

    fn meter(&mut self, now: Time, payload: &Payload) {
        while self.arrivals.pop_front_if(|arrival| now - arrival.0 >= Duration::from_secs(1)).is_some() {}
        self.arrivals.push_back((now, wire_bytes(payload)));
        self.received_bytes += wire_bytes(payload) as u64;
        let bytes = self.arrivals.iter().map(|arrival| arrival.1 as u64).sum();
        self.down_bytes_per_s_max = self.down_bytes_per_s_max.max(bytes);
    }

    pub fn receive(&mut self, now: Time, end: usize, payload: Payload) {
        let is_next = self.next.is_some_and(|next| next.0 == end);
        if (end != self.end && !is_next || self.is_cut) && payload != Payload::Wake {
            return;
        }
        self.meter(now, &payload);
        self.last_heard = Some(now);
        if now < self.stalled_until {
            return self
                .unread
                .extend(Some((end, payload)).filter(|each| !matches!(each.1, Payload::Datagram(_))));
        }
        for (end, each) in std::mem::take(&mut self.unread).into_iter().chain([(end, payload)]) {
            match self.next.filter(|next| next.0 == end && self.closed.is_none()) {
                Some(next) => self.read_next(now, next, each),
                None if end == self.end => self.read(now, each),
                None => {}
            }
        }
    }

    fn read_next(&mut self, now: Time, next: (usize, usize), payload: Payload) {
        let client = self.client.borrow_mut();
        match payload {
            Payload::Reliable(message) if client.handle_next_message(now, &message) => {
                (self.former, self.next) = (Some((self.end, self.gateway)), None);
                (self.end, self.gateway) = next;
            }
            Payload::Closed(_) => client.abandon_move(now),
            _ => {}
        }
    }

    fn dial(&mut self, network: &mut Network, link: Link, gateway: usize) -> usize {
        self.last_end += 1 << INDEX_BITS;
        network.send(End::Client(self.last_end), End::Node(gateway), link, Payload::Connected);
        self.last_end
    }

    /// Makes and closes the connections of a move. A door's address is the index of one of so many nodes.
    pub fn follow_move(&mut self, network: &mut Network, link: Link, nodes: usize) {
        if network.now < self.stalled_until || self.is_cut {
            return;
        }
        let client = self.client.borrow_mut();
        let door = client.poll_invitation().filter(|_| self.closed.is_none());
        let is_spent = door.is_some() || !client.is_moving() || self.closed.is_some();
        for (end, gateway) in self.former.take().into_iter().chain(self.next.take_if(|_| is_spent)) {
            let (from, to) = (End::Client(end), End::Node(gateway));
            if self.closed.is_some() {
                network.send(from, to, link, Payload::Reliable(encode(&FromClient::Leave)));
            }
            network.send(from, to, link, Payload::Closed(String::new()));
        }
        if let Some(gateway) = door.and_then(|door| door.address.parse().ok()).filter(|&index| index < nodes)
        {
            let end = self.dial(network, link, gateway);
            self.next = Some((end, gateway));
            if let Some(hello) = self.client.borrow_mut().greet_next() {
                network.send(End::Client(end), End::Node(gateway), link, Payload::Reliable(hello));
            }
        }
    }

    /// Breaks its connections. Each gateway notices when it has heard nothing for long enough.
    pub fn cut(&mut self, network: &mut Network, span: Duration) {
        (self.is_cut, self.offline_until) = (true, network.now + span);
        let others = self.next.take().into_iter().chain(self.former.take());
        for (end, gateway) in others.chain([(self.end, self.gateway)]) {
            let (from, to) = (End::Client(end), End::Node(gateway));
            network.schedule(network.now + IDLE_TIMEOUT, from, to, Payload::Closed(String::new()));
        }
    }

    fn read(&mut self, now: Time, payload: Payload) {
        let client = self.client.borrow_mut();
        let handled = match payload {
            _ if self.closed.is_some() => return,
            Payload::Reliable(message) => {
                client.handle_message(now, &message).map_err(|error| error.to_string())
            }
            Payload::Datagram(bytes) => {
                client.handle_datagram(now, &bytes).map_err(|error| error.to_string())
            }
            Payload::Closed(reason) if client.handle_closed(now, Some(&reason)) => Ok(()),
            Payload::Closed(reason) => Err(reason),
            _ => Ok(()),
        };
        self.closed = handled.err();
    }

    /// Whether the client needs a new connection, and can make one.
    pub fn would_reconnect(&mut self, now: Time, link: Link) -> bool {
        if self.closed.is_some() || now < self.stalled_until || !self.unread.is_empty() {
            return false;
        }
        let (client, silence) = (self.client.borrow_mut(), now - *self.last_heard.get_or_insert(now));
        let contact = match client.has_ticket() || !self.is_cut || silence <= IDLE_TIMEOUT {
            true => client.poll_contact(now, 2 * link.delay + link.jitter),
            false => Contact::Over,
        };
        self.closed =
            (contact == Contact::Over).then(|| "the connection was lost, and could not be resumed".into());
        contact == Contact::Lost && self.offline_until <= now
    }

    pub fn reconnect(&mut self, network: &mut Network, link: Link, gateway: usize) {
        self.hang_up(network, link);
        (self.end, self.gateway, self.is_cut) = (self.dial(network, link, gateway), gateway, false);
        self.client.borrow_mut().resume(network.now);
    }

    /// Closes the present connection.
    pub fn hang_up(&mut self, network: &mut Network, link: Link) {
        if !self.is_cut {
            network.send(
                End::Client(self.end),
                End::Node(self.gateway),
                link,
                Payload::Closed(String::new()),
            );
        }
    }

    /// Its gateway has stopped, and says nothing. Only a client that cannot resume is spared the wait.
    pub fn lose_gateway(&mut self) {
        if !self.client.borrow_mut().has_ticket() {
            self.closed.get_or_insert_with(|| "the gateway has stopped".into());
        }
    }

    pub fn flush(&mut self, network: &mut Network, link: Link, checker: &mut Checker) {
        if self.closed.is_some() || network.now < self.stalled_until || self.is_cut {
            return;
        }
        let (client, from, to) = (self.client.borrow_mut(), End::Client(self.end), End::Node(self.gateway));
        while let Some(message) = client.poll_message() {
            network.send(from, to, link, Payload::Reliable(message));
        }
        self.session =
            self.session.or_else(|| Some((checker.driver_of(client.entity()?)?, checker.worlds())));
        let player =
            self.session.filter(|it| client.entity().is_some() && it.1 == checker.worlds()).map(|it| it.0);
        if let Some(datagram) = client.poll_datagram(network.now, MAX_DATAGRAM_BYTES) {
            if let (Some(player), Ok(uplink)) = (player, Uplink::read(datagram)) {
                checker.expect_inputs(player, &uplink);
            }
            network.send(from, to, link, Payload::Datagram(Bytes::copy_from_slice(datagram)));
        }
        if let Some(((end, gateway), datagram)) = self.next.zip(client.poll_next_datagram(MAX_DATAGRAM_BYTES))
        {
            let payload = Payload::Datagram(Bytes::copy_from_slice(datagram));
            network.send(End::Client(end), End::Node(gateway), link, payload);
        }
    }
}

pub(crate) fn deliver_to_gateway(gateway: &mut Gateway, now: Time, client: usize, payload: Payload) {
    let link = client as ClientLink;
    match payload {
        Payload::Connected => gateway.handle_connected(now, link),
        Payload::Reliable(message) => gateway.handle_message(now, link, &message),
        Payload::Datagram(datagram) => gateway.handle_datagram(now, link, &datagram),
        Payload::Closed(_) => gateway.handle_disconnected(now, link),
        _ => {}
    }
}

/// A gateway's connections.
pub(crate) struct Transport<'a> {
    pub network: &'a mut Network,
    pub gateway: usize,
    pub conditions: &'a Conditions,
    pub lines: &'a mut [Line],
    pub unflushed: usize,
    /// The clients that have been served, and the bytes sent to them.
    pub served: (usize, usize),
}

impl Transport<'_> {
    fn send(&mut self, to: ClientLink, payload: Payload) {
        let ends = (End::Node(self.gateway), End::Client(to as usize));
        self.unflushed += wire_bytes(&payload);
        self.lines[index_of(to as usize)].send_down(self.network, self.conditions, ends, payload);
    }
}

impl Clients for Transport<'_> {
    fn send_message(&mut self, link: ClientLink, message: &[u8]) {
        self.send(link, Payload::Reliable(Bytes::copy_from_slice(message)));
    }

    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]) {
        assert!(
            datagram.len() <= MAX_DATAGRAM_BYTES,
            "the gateway sent a datagram of {} bytes",
            datagram.len()
        );
        self.send(link, Payload::Datagram(Bytes::copy_from_slice(datagram)));
    }

    fn max_datagram(&mut self, _: ClientLink) -> usize {
        MAX_DATAGRAM_BYTES
    }

    fn flush(&mut self, _: ClientLink) -> usize {
        self.served = (self.served.0 + 1, self.served.1 + self.unflushed);
        std::mem::take(&mut self.unflushed)
    }

    fn close(&mut self, link: ClientLink, reason: &str) {
        self.send(link, Payload::Closed(reason.into()));
    }
}
