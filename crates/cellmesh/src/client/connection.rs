//! A session over QUIC, on as many connections as it takes.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::time::{Duration, Instant};

use cellmesh_client::Contact;
use cellmesh_net::http::Remote;
use cellmesh_net::quic::{ClientEvent, CloseReason, Impairment, QuicClient, Traffic};
use cellmesh_wire::play::{FromClient, Visit};
use cellmesh_wire::{Time, encode};

use super::Session;
use super::next::Next;
use super::redial::Redial;
use crate::Error;

/// How much longer a blocking connect waits to be let in than the gateway, which says why it gives up.
const FURTHER_PATIENCE: Duration = Duration::from_secs(5);

thread_local! {
    /// Shared by a thread's clients, so that it stays in the cache.
    static EVENTS: Cell<Vec<ClientEvent>> = const { Cell::new(Vec::new()) };
}

/// A connection to a world. Call [`Self::receive`] and [`Self::flush`] from your game loop, at least once a tick: only
/// they move it on. All else is in the [`Session`] that it derefs to. Dropping it leaves the world.
///
/// If the connection fails, they make another and [resume the visit](Session::is_resuming).
pub struct Client {
    session: Session,
    pub(crate) quic: QuicClient,
    started: Instant,
    ended: Option<String>,
    redial: Redial,
    /// While it moves to the gateway of another region.
    next: Option<Next>,
    /// Why the present connection has failed.
    failure: Option<CloseReason>,
    /// What the connections before this one carried.
    earlier_traffic: Traffic,
    /// When the last update came, and whether that was on one of them.
    last_update: Option<(Instant, bool)>,
}

impl Client {
    pub(crate) fn enter(
        server: &str,
        visit: &Visit,
        token: Option<&str>,
        impairment: Impairment,
    ) -> Result<Self, Error> {
        Self::begin(&Remote::new(server).map_err(Error::new)?, visit, token, impairment)?.wait_for_seat()
    }

    pub(crate) fn begin(
        server: &Remote,
        visit: &Visit,
        token: Option<&str>,
        impairment: Impairment,
    ) -> Result<Self, Error> {
        let door = server.find_gateway(token).map_err(Error::new)?;
        Ok(Self {
            session: Session::new(visit, token),
            quic: QuicClient::connect_impaired(door.0, door.1, impairment).map_err(Error::new)?,
            started: Instant::now(),
            ended: None,
            redial: Redial::new(server.clone(), door, impairment),
            next: None,
            failure: None,
            earlier_traffic: Traffic::default(),
            last_update: None,
        })
    }

    fn wait_for_seat(mut self) -> Result<Self, Error> {
        while !self.session.machine.is_in_world() {
            let rules = self.session.machine.schema().map(|schema| schema.rules).unwrap_or_default();
            let patience = rules.seating_patience() + FURTHER_PATIENCE;
            if self.started.elapsed() > patience {
                return Err(Error::new(format!(
                    "the world did not let us in within {} s",
                    patience.as_secs()
                )));
            }
            self.flush();
            std::thread::sleep(Duration::from_millis(2));
            self.receive()?;
        }
        Ok(self)
    }

    /// Takes in all that has arrived, without blocking. Once the visit has ended this fails with the reason,
    /// and the events from before then can still be read.
    pub fn receive(&mut self) -> Result<(), Error> {
        self.receive_observed(|_| {})
    }

    /// Calls `observe` after each thing that has arrived.
    pub(crate) fn receive_observed(
        &mut self,
        mut observe: impl FnMut(&mut cellmesh_client::Client),
    ) -> Result<(), Error> {
        let (now, mut events) = (Instant::now(), EVENTS.take());
        self.session.now = Time(0) + (now - self.started);
        if self.ended.is_none() {
            self.quic.receive(now, &mut events);
        }
        self.handle_events(now, &mut events, &mut observe);
        if self.ended.is_none() && self.follow_move(now, &mut events) {
            self.handle_events(now, &mut events, &mut observe);
        }
        events.clear();
        EVENTS.set(events);
        if self.ended.is_none() {
            self.keep_contact(now);
        }
        self.ended.as_ref().map_or(Ok(()), |reason| Err(Error::new(reason)))
    }

    fn handle_events(
        &mut self,
        now: Instant,
        events: &mut Vec<ClientEvent>,
        observe: &mut impl FnMut(&mut cellmesh_client::Client),
    ) {
        // The schema comes in a message, and the first update may share its packet.
        events.sort_by_key(|event| !matches!(event, ClientEvent::Message(_)));
        for event in events.drain(..) {
            let handled = match event {
                ClientEvent::Connected => Ok(()),
                ClientEvent::Message(message) => {
                    self.session.machine.handle_message(self.session.now, &message)
                }
                ClientEvent::Datagram(datagram) => {
                    if let Some((last, true)) = self.last_update.replace((now, false)) {
                        self.earlier_traffic.longest_gap = self.earlier_traffic.longest_gap.max(now - last);
                    }
                    self.session.machine.handle_datagram(self.session.now, &datagram)
                }
                ClientEvent::Closed(reason) => {
                    let words =
                        if let CloseReason::ByServer(words) = &reason { Some(&**words) } else { None };
                    match self.session.machine.handle_closed(self.session.now, words) {
                        true => self.failure = Some(reason),
                        false => self.ended = Some(reason.to_string()),
                    }
                    break;
                }
            };
            if let Err(error) = handled {
                self.end(error.to_string());
                break;
            }
            observe(&mut self.session.machine);
        }
    }

    /// Returns true if the next connection has become the present one. The rest of its events are then left in `events`.
    fn follow_move(&mut self, now: Instant, events: &mut Vec<ClientEvent>) -> bool {
        let (Session { machine, now: time }, impairment) = (&mut self.session, self.redial.impairment);
        if let Some(door) = machine.poll_invitation() {
            self.next = Some(Next::dial(door, self.redial.last_door.0.ip(), impairment));
        }
        self.next.take_if(|_| !machine.is_moving());
        let Some(next) = &mut self.next else { return false };
        next.receive(now, impairment, events);
        let seated = events.iter().position(|event| match (event, &mut *next) {
            (ClientEvent::Message(message), _) => machine.handle_next_message(*time, message),
            (ClientEvent::Connected, Next::Open(quic, _)) => {
                machine.greet_next().into_iter().for_each(|hello| quic.send_message(&hello));
                false
            }
            _ => false,
        });
        let Some(seated) = seated else {
            if matches!(next, Next::Failed) || matches!(events.last(), Some(ClientEvent::Closed(_))) {
                machine.abandon_move(*time);
            }
            return false;
        };
        events.extract_if(..=seated, |event| !matches!(event, ClientEvent::Datagram(_))).for_each(drop);
        if let Some(Next::Open(quic, door)) = self.next.take() {
            self.redial.last_door = door;
            self.change_connection(*quic);
        }
        true
    }

    fn change_connection(&mut self, quic: QuicClient) {
        (self.earlier_traffic, self.quic, self.failure) = (self.traffic(), quic, None);
        self.last_update = self.last_update.map(|(last, _)| (last, true));
    }

    /// A silent connection is kept until the next stands, so a gateway that was only held up loses no client.
    fn keep_contact(&mut self, now: Instant) {
        match self.session.machine.poll_contact(self.session.now, self.round_trip()) {
            Contact::Held => self.redial.cancel(now),
            Contact::Lost => {
                if let Some(quic) = self.redial.poll(now) {
                    self.change_connection(quic);
                    self.session.machine.resume(self.session.now);
                }
            }
            Contact::Over => {
                let cause =
                    self.failure.as_ref().map_or("the gateway fell silent".into(), CloseReason::to_string);
                self.end(format!("{cause}, and the visit could not be resumed"));
            }
        }
    }

    fn end(&mut self, reason: String) {
        if self.ended.is_none() {
            self.ended = Some(reason);
            self.session.machine.leave();
            self.queue_messages();
            self.quic.close(Instant::now());
            self.redial.cancel(Instant::now());
            // It may have the seat by now.
            if let Some(Next::Open(mut quic, _)) = self.next.take() {
                quic.send_message(&encode(&FromClient::Leave));
            }
        }
    }

    fn queue_messages(&mut self) {
        while let Some(message) = self.session.machine.poll_message() {
            self.quic.send_message(&message);
        }
    }

    /// What all its connections have carried.
    pub(crate) fn traffic(&self) -> Traffic {
        let (earlier, present) = (self.earlier_traffic, self.quic.traffic());
        Traffic {
            down_bytes: earlier.down_bytes + present.down_bytes,
            up_bytes: earlier.up_bytes + present.up_bytes,
            down_packets: earlier.down_packets + present.down_packets,
            up_packets: earlier.up_packets + present.up_packets,
            down_bytes_per_s_max: earlier.down_bytes_per_s_max.max(present.down_bytes_per_s_max),
            longest_gap: earlier.longest_gap.max(present.longest_gap),
            round_trip: present.round_trip,
        }
    }

    /// Sends the inputs and messages made since the last call, without blocking.
    pub fn flush(&mut self) {
        self.queue_messages();
        let (now, machine) = (Instant::now(), &mut self.session.machine);
        if let Some(datagram) =
            machine.poll_datagram(Time(0) + (now - self.started), self.quic.max_datagram())
        {
            self.quic.send_datagram(datagram);
        }
        self.quic.flush(now);
        if let Some(Next::Open(quic, _)) = &mut self.next {
            machine.poll_next_datagram(quic.max_datagram()).into_iter().for_each(|it| quic.send_datagram(it));
            quic.flush(now);
        }
    }

    /// The time that a packet takes to the gateway and back.
    pub fn round_trip(&self) -> Duration {
        self.quic.traffic().round_trip
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.end(String::new());
    }
}

impl Deref for Client {
    type Target = Session;
    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}
