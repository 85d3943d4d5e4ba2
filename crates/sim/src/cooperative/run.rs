//! Hands each host its packets and its time, and carries what it sends.

use std::borrow::BorrowMut;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use bytes::Bytes;
use cellmesh_client::Client;
use cellmesh_host::{Applicant, Event, Host, MAX_PACKET_BYTES, Setup, Welcome};
use cellmesh_wire::Tick;
use cellmesh_wire::control::Door;

use super::{Community, LOCAL, Stage, draw, id_of, secret};
use crate::clients::{Transport, index_of};
use crate::network::{self, Delivery, Link, Payload};

const KNOCK_PERIOD: Duration = Duration::from_millis(400);

/// Nothing is sent there: the port names a computer.
fn address_of(index: usize) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, 1024 + index as u16).into()
}

impl<C: BorrowMut<Client>> Community<C> {
    pub(super) fn found(&mut self) {
        let now = self.network.now.shifted(self.computers[0].skew_nanos);
        self.admit(0, Welcome::of_founder(now, self.foundation.clone(), self.plan.schema.rules.tick_rate));
    }

    pub(super) fn start(&mut self, index: usize, after: Duration) {
        let computer = &mut self.computers[index];
        computer.stage =
            Stage::Applying(Applicant::new(self.network.now.shifted(computer.skew_nanos), computer.permit));
        self.wake(index, self.network.now + after);
    }

    fn admit(&mut self, index: usize, welcome: Welcome) {
        let computer = &mut self.computers[index];
        computer.lives += 1;
        let setup = Setup {
            key: computer.key.clone(),
            permit: computer.permit,
            address: address_of(index),
            door: Door::default(),
            entropy: secret([self.plan.seed, index as u64, computer.lives]),
            notary: self.notary.clone(),
            // It would hide a replay that is not exact.
            checks_itself: false,
        };
        let now = self.network.now.shifted(computer.skew_nanos);
        let mut host = Host::new(now, setup, welcome, self.plan.schema.clone(), (self.plan.game)());
        (host.is_probed, host.cheat) = (true, self.plan.cheat.filter(|_| self.cheater == Some(index)));
        computer.stage = Stage::Running(host.into());
        self.returned.extend((self.tick > Tick(0)).then_some(id_of(index)));
        self.attend(index);
    }

    pub(super) fn stop(&mut self, index: usize) {
        self.computers[index].stage = Stage::Off;
        for visitor in self.visitors.iter_mut().filter(|visitor| visitor.gateway == index) {
            visitor.closed.get_or_insert_with(|| "the host has stopped".into());
        }
    }

    pub(super) fn wake(&mut self, index: usize, at: cellmesh_wire::Time) {
        let (node, next) = (network::End::Node(index), &mut self.computers[index].next_wake);
        if next.is_none_or(|wake| wake <= self.network.now || at < wake) {
            *next = Some(at);
            self.network.schedule(at, node, node, Payload::Wake);
        }
    }

    pub(super) fn connect(&mut self, client: usize, host: usize) {
        self.network.send(network::End::Client(client), network::End::Node(host), LOCAL, Payload::Connected);
    }

    pub(super) fn flush_client(&mut self, index: usize) {
        self.visitors[index].flush(&mut self.network, LOCAL, &mut self.checker);
    }

    fn carry(&mut self, from: usize, to: SocketAddr, packet: Bytes) {
        assert!(packet.len() <= MAX_PACKET_BYTES, "a host sent a packet of {} bytes", packet.len());
        let (to, now) = (usize::from(to.port()).wrapping_sub(1024), self.network.now);
        if [from, to].iter().all(|&end| self.computers.get(end).is_some_and(|it| it.cut_until <= now)) {
            let share = 0.25 + 1.5 * draw(&[self.plan.seed, from.min(to) as u64, from.max(to) as u64, 2]);
            let link = Link { delay: self.plan.link.delay.mul_f64(share), ..self.plan.link };
            self.network.send(
                network::End::Node(from),
                network::End::Node(to),
                link,
                Payload::Datagram(packet),
            );
        }
    }

    pub(super) fn run_until(&mut self, until: cellmesh_wire::Time) {
        while let Some(Delivery { from, to, payload, .. }) = self.network.next(until) {
            match to {
                network::End::Client(host) => {
                    self.visitors[index_of(host)].receive(self.network.now, host, payload);
                    self.flush_client(index_of(host));
                }
                network::End::Node(index) => self.deliver(from, index, payload),
            }
        }
    }

    fn deliver(&mut self, from: network::End, index: usize, payload: Payload) {
        let computer = &mut self.computers[index];
        let (now, stalled_until) = (self.network.now.shifted(computer.skew_nanos), computer.stalled_until);
        match (&mut computer.stage, from, payload) {
            (_, network::End::Node(_), _) if stalled_until > self.network.now => {
                self.wake(index, stalled_until)
            }
            (Stage::Off, ..) => {}
            (&mut Stage::Applying(applicant), _, Payload::Datagram(packet)) => {
                match applicant.handle_packet(now, &packet) {
                    Some(Ok(welcome)) => self.admit(index, welcome),
                    Some(Err(_)) => self.stop(index),
                    None => {}
                }
            }
            (&mut Stage::Applying(applicant), _, Payload::Wake) => {
                let members: Vec<_> = self.hosts().map(|host| host.id().0 as usize - 1).collect();
                let contact =
                    members.get((draw(&[self.plan.seed, now.0 as u64]) * members.len() as f64) as usize);
                contact
                    .into_iter()
                    .for_each(|&contact| self.carry(index, address_of(contact), applicant.knock(now)));
                self.wake(index, self.network.now + KNOCK_PERIOD);
            }
            (Stage::Applying(_), ..) => {}
            (Stage::Running(host), network::End::Node(from), Payload::Datagram(packet)) => {
                host.handle_packet(now, address_of(from), &packet);
                self.attend(index);
            }
            (Stage::Running(host), network::End::Node(_), _) => {
                host.handle_timeout(now);
                let ((gateway, now), conditions) = (host.gateway(now), &self.conditions);
                let (network, lines) = (&mut self.network, &mut *self.lines);
                let mut transport =
                    Transport { network, gateway: index, conditions, lines, unflushed: 0, served: (0, 0) };
                while gateway.serve(now, usize::MAX, &mut transport) {}
                self.attend(index);
            }
            (Stage::Running(host), network::End::Client(client), payload) => {
                let (gateway, now) = host.gateway(now);
                crate::clients::deliver_to_gateway(gateway, now, client, payload);
            }
        }
    }

    /// Does all that a host has asked for.
    pub(super) fn attend(&mut self, index: usize) {
        let (mut host, me) = match std::mem::replace(&mut self.computers[index].stage, Stage::Off) {
            Stage::Running(host) => (host, id_of(index)),
            stage => return self.computers[index].stage = stage,
        };
        while let Some(event) = host.poll_event() {
            match event {
                Event::Record(record) => (self.log)(me, record),
                Event::Case(case) => host.handle_ruling(self.court.hear(case)),
                Event::Expelled(conviction) => {
                    self.expelled
                        .entry(conviction.evidence.host())
                        .or_insert((conviction, Default::default()))
                        .1
                        .insert(me);
                }
                Event::Suspected(suspect, _) => _ = self.suspected.insert(suspect),
                Event::Probe(probe) => self.gauge.note(self.network.now, &host, probe),
            }
        }
        while let Some((to, packet)) = host.poll_packet() {
            self.carry(index, to, packet);
        }
        if host.end().is_some() {
            return self.stop(index);
        }
        let due = host.poll_timeout().shifted(-self.computers[index].skew_nanos);
        self.computers[index].stage = Stage::Running(host);
        self.wake(index, due.max(self.network.now + Duration::from_micros(1)));
    }
}
