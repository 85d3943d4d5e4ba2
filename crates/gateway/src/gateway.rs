//! The gateway as its driver sees it.

use std::time::Duration;

use cellmesh_wire::control::{Door, REPORT_PERIOD_S, Role, ToMaster};
use cellmesh_wire::member::{Member, Word};
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::play::ELSEWHERE;
use cellmesh_wire::report::GatewayReport;
use cellmesh_wire::visit::Order;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{Time, decode};

use crate::gate::Gate;
use crate::session::Farewell;
use crate::tickets::Seal;
use crate::zone::Zone;
use crate::zones::Others;

/// The most clients that one gateway holds in a zone, those who have just left included.
pub const MAX_CLIENTS: usize = 16_384;

/// A client's connection, as the driver numbers them. A number is never used twice.
pub type ClientLink = u64;

/// The connections to the clients. The gateway writes to one only while it serves it, once in each update
/// period, so that a transport can put all of it in one packet. Only a knock is answered out of turn.
pub trait Clients {
    /// Queues a reliable, ordered message.
    fn send_message(&mut self, link: ClientLink, message: &[u8]);
    /// Queues a datagram.
    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]);
    /// The longest datagram that the connection takes.
    fn max_datagram(&mut self, link: ClientLink) -> usize;
    /// Sends what is queued. Returns the bytes put on the wire since the last flush, all headers included.
    fn flush(&mut self, link: ClientLink) -> usize;
    /// The time that a packet takes to the client and back, if the transport knows.
    fn round_trip(&mut self, _: ClientLink) -> Duration {
        Duration::ZERO
    }
    /// Ends the connection, and tells the client why.
    fn close(&mut self, link: ClientLink, reason: &str);
}

/// A gateway.
#[derive(Debug)]
pub struct Gateway {
    pub(crate) member: Member,
    /// The zone that it is for.
    pub(crate) own: ZoneId,
    pub(crate) others: Others,
    /// There is none until the master has founded a world and told the time.
    pub(crate) zone: Option<Zone>,
    /// Connections to end when clients are next served.
    pub(crate) closing: Vec<(ClientLink, String)>,
    next_report: Time,
    pub(crate) seal: Seal,
    pub(crate) unix_seconds: u64,
}

impl Gateway {
    /// A gateway that asks to join. All of a world's need the same `ticket_key`, which no client may know.
    pub fn new(now: Time, door: Door, mesh_address: String, ticket_key: [u8; 32]) -> Self {
        Self::with_seal(now, door, mesh_address, Seal::new(ticket_key))
    }

    pub(crate) fn with_seal(now: Time, door: Door, mesh_address: String, seal: Seal) -> Self {
        Self {
            member: Member::new(now, Role::Gateway(door), mesh_address),
            own: ZoneId::default(),
            others: Others::default(),
            zone: None,
            closing: Vec::new(),
            next_report: now,
            seal,
            unix_seconds: 0,
        }
    }

    /// Tells the time by which tokens are judged.
    pub fn set_unix_seconds(&mut self, unix_seconds: u64) {
        self.unix_seconds = unix_seconds;
        self.others.iter_mut().for_each(|other| other.unix_seconds = unix_seconds);
    }

    /// The gateway's membership of the mesh.
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// Its clients and counters, in all zones.
    pub fn report(&self) -> GatewayReport {
        self.others.iter().map(Self::own_report).fold(self.own_report(), |sum, each| GatewayReport {
            players: sum.players + each.players,
            spectators: sum.spectators + each.spectators,
            sent_bytes: sum.sent_bytes + each.sent_bytes,
            sent_updates: sum.sent_updates + each.sent_updates,
            strain: sum.strain + each.strain,
        })
    }

    fn own_report(&self) -> GatewayReport {
        self.zone.as_ref().map(Zone::report).unwrap_or_default()
    }

    /// A client has connected.
    pub fn handle_connected(&mut self, now: Time, link: ClientLink) {
        let opened = match &mut self.zone {
            None => Err(format!("there is no world yet; {ELSEWHERE}")),
            Some(zone) => zone.open_session(now, link),
        };
        self.closing.extend(opened.err().map(|reason| (link, reason)));
    }

    /// Takes a client's reliable message.
    pub fn handle_message(&mut self, now: Time, link: ClientLink, message: &[u8]) {
        self.follow_hello(now, link, message);
        if let Some(other) = self.others.of_link(link) {
            return other.hear(now, link, message);
        }
        self.hear(now, link, message);
    }

    fn hear(&mut self, now: Time, link: ClientLink, message: &[u8]) {
        let gate = Gate { roster: self.member.roster(), unix_seconds: self.unix_seconds };
        if let Some(Err(reason)) =
            self.zone.as_mut().map(|zone| zone.handle_message(now, gate, link, message))
        {
            self.disconnect(now, link, reason);
        }
    }

    /// Takes a client's datagram.
    pub fn handle_datagram(&mut self, now: Time, link: ClientLink, datagram: &[u8]) {
        if let Some(other) = self.others.of_link(link) {
            return other.handle_datagram(now, link, datagram);
        }
        if let Some(Err(reason)) = self.zone.as_mut().map(|zone| zone.handle_datagram(now, link, datagram)) {
            self.disconnect(now, link, reason);
        }
    }

    /// A connection has ended. Unless the client has said that it leaves, it may resume.
    pub fn handle_disconnected(&mut self, now: Time, link: ClientLink) {
        self.others.of_link(link).into_iter().for_each(|other| other.handle_disconnected(now, link));
        self.others.forget_link(link);
        if let Some(zone) = &mut self.zone {
            zone.close_session(now, link, Farewell::ForNow);
        }
    }

    fn disconnect(&mut self, now: Time, link: ClientLink, reason: String) {
        self.zone.iter_mut().for_each(|zone| zone.close_session(now, link, Farewell::ForGood));
        self.closing.push((link, reason));
    }

    /// Ends every client's connection. Unless the world stops too, they try to resume at another gateway.
    pub fn stop(&mut self, now: Time, with_world: bool) {
        self.others.iter_mut().for_each(|other| other.stop(now, with_world));
        let advice = if with_world { String::new() } else { format!("; {ELSEWHERE}") };
        self.disconnect_all(now, &format!("the server is stopping{advice}"));
    }

    fn disconnect_all(&mut self, now: Time, reason: &str) {
        for link in self.zone.as_ref().map(Zone::links).unwrap_or_default() {
            self.disconnect(now, link, reason.into());
        }
    }

    /// Serves at most `limit` of the clients whose update is due, so that the driver can read its sockets between.
    /// Returns whether to call again at once.
    pub fn serve(&mut self, now: Time, limit: usize, clients: &mut impl Clients) -> bool {
        self.serve_own(now, limit, clients) | self.serve_zones(now, limit, clients)
    }

    pub(crate) fn serve_own(&mut self, now: Time, limit: usize, clients: &mut impl Clients) -> bool {
        self.closing.drain(..).for_each(|(link, reason)| clients.close(link, &reason));
        self.zone.as_mut().is_some_and(|zone| zone.serve(now, limit, clients))
    }

    /// Makes the zone match the roster.
    fn follow_world(&mut self, now: Time) {
        let world = self.member.roster().world.as_ref();
        let is_same = |zone: &Zone| world.is_some_and(|world| world.origin == zone.origin);
        if self.zone.as_ref().is_some_and(|zone| !is_same(zone)) {
            self.disconnect_all(now, "the world has ended");
            self.zone = None;
        }
        let (roster, timetable) = (self.member.roster(), self.member.timetable());
        let (Some(world), Some(timetable), Some(Peer::Gateway(me))) =
            (&roster.world, timetable, self.member.me())
        else {
            return;
        };
        let zone = self.zone.get_or_insert_with(|| {
            let mut zone =
                Zone::new(me, world, timetable.tick_at(now), self.seal.for_world(&self.own, world.origin));
            zone.follow_roster(roster);
            zone
        });
        zone.offer_schema(&world.schema);
    }
}

impl Node for Gateway {
    fn handle_frame(&mut self, now: Time, from: Peer, frame: &[u8]) {
        if matches!(from, Peer::Cell(cell) if self.others.take_feed(now, cell, frame)) {
            return;
        }
        match (from, &mut self.zone) {
            (Peer::Master, zone) => {
                match (self.member.handle_frame(now, frame), zone) {
                    (Some(Word::Roster(_)), Some(zone)) => zone.follow_roster(self.member.roster()),
                    (Some(Word::Inspect(focus)), Some(zone)) => zone.inspect(now, focus),
                    (Some(Word::Order(Order::Expel(expulsions))), Some(zone)) => zone.expel(expulsions),
                    (Some(Word::Order(Order::Redirect(visit, to))), Some(zone)) => zone.redirect(visit, to),
                    (Some(Word::InZone(zone, frame)), _) => return self.handle_envelope(now, zone, &frame),
                    _ => {}
                }
                self.leave_zones();
                self.follow_world(now);
                if let (Some(regions), Role::Gateway(door), Some(zone)) =
                    (self.member.take_regions(), self.member.role(), &mut self.zone)
                {
                    zone.follow_regions(now, regions, &door.address);
                }
            }
            (Peer::Cell(cell), Some(zone)) => match decode(frame, "feed") {
                Ok(feed) => zone.handle_feed(cell, feed),
                Err(error) => tracing::warn!("ignored a frame from {from}: {error}"),
            },
            _ => {}
        }
    }

    fn handle_link_lost(&mut self, _: Time, peer: Peer) {
        if peer == Peer::Master {
            self.member.handle_master_lost();
            self.others.iter_mut().for_each(|other| other.member.handle_master_lost());
            self.leave_zones();
        }
    }

    fn handle_timeout(&mut self, now: Time) {
        self.member.handle_timeout(now);
        self.others.iter_mut().for_each(|other| other.handle_timeout(now));
        if self.own.is_first() && self.member.gives_up_on_master() {
            self.handle_link_lost(now, Peer::Master);
        }
        if let (Some(zone), Some(timetable)) = (&mut self.zone, self.member.timetable()) {
            zone.handle_timeout(now, timetable, &mut self.member);
        }
        if self.next_report <= now {
            self.prune_links();
            self.next_report = now + Duration::from_secs_f64(REPORT_PERIOD_S);
            self.member.send(Peer::Master, &ToMaster::Gateway(self.own_report()));
            let zone = self.zone.as_mut().filter(|_| self.member.roster().gateways.len() > 1);
            if let Some(eyes) = zone.and_then(|zone| zone.poll_eyes(now)) {
                self.member.send(Peer::Master, &ToMaster::Eyes(eyes));
            }
            if let Some(visitors) = self.zone.as_mut().and_then(|zone| zone.visitors(now)) {
                self.member.send(Peer::Master, &ToMaster::Visitors(visitors));
            }
        }
    }

    fn poll_timeout(&self) -> Option<Time> {
        let zone = self.zone.as_ref().zip(self.member.timetable()).map(|(zone, table)| zone.next_due(table));
        self.others
            .iter()
            .filter_map(Self::poll_timeout)
            .chain(zone)
            .chain(self.member.poll_timeout())
            .chain([self.next_report])
            .min()
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.member.poll_action().or_else(|| self.others.poll_action())
    }
}
