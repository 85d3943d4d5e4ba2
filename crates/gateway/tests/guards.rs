//! Whom a gateway lets in, and what it does about a client that misbehaves.

mod common;

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_client::{Client, Event};
use cellmesh_gateway::{ClientLink, Clients, Gateway};
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::{Address, Deed, Errands, Feed, Notice, Post, SeatReport};
use cellmesh_wire::letter::Stamp;
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::play::{FromClient, Greeting, INPUT_WINDOW, Resume, ToClient, Uplink, Visit};
use cellmesh_wire::roster::Roster;
use cellmesh_wire::schema::*;
use cellmesh_wire::token::{Claims, TokenKey};
use cellmesh_wire::*;
use glam::DVec3;

use self::common::{CELL, gateway_of};

const TALK: Tag = Tag(1);
const RATE: u32 = 15;
const NOW_UNIX_S: u64 = 1000;
/// The links of the client that behaves, and of the one that a test drives. Their sessions and entities are 1 and 2.
const HONEST: ClientLink = 0;
const OTHER: ClientLink = 1;

#[derive(Default)]
struct Lines {
    /// What has been sent in this frame, and whether each is a datagram.
    mail: Vec<(ClientLink, bool, Vec<u8>)>,
    closed: BTreeMap<ClientLink, String>,
}

impl Clients for Lines {
    fn send_message(&mut self, link: ClientLink, message: &[u8]) {
        self.mail.push((link, false, message.into()));
    }

    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]) {
        self.mail.push((link, true, datagram.into()));
    }

    fn max_datagram(&mut self, _: ClientLink) -> usize {
        1200
    }

    fn flush(&mut self, _: ClientLink) -> usize {
        0
    }

    fn close(&mut self, link: ClientLink, reason: &str) {
        self.closed.insert(link, reason.into());
    }
}

fn key(world: &str, secret: u8) -> TokenKey {
    TokenKey::from_secret(world, &[secret; 32]).unwrap()
}

fn token(key: &TokenKey, (may_play, may_spectate): (bool, bool), expires: u64) -> Option<String> {
    key.sign(&Claims { player: "p1".into(), may_play, may_spectate }, expires).ok()
}

fn hello(greeting: &Greeting) -> Bytes {
    encode(&FromClient::Hello(PROTOCOL_VERSION, encode(greeting)))
}

fn talk() -> PlayerMessage {
    PlayerMessage { tag: TALK, request: None, record: Bytes::new() }
}

/// A gateway, an honest client, and a cell that seats sessions 1 and 2 and takes none of the second's deeds.
struct Rig {
    gateway: Gateway,
    lines: Lines,
    honest: Client,
    tick: Tick,
    posts: Vec<Post>,
    /// The inputs that have reached each entity.
    inputs: BTreeMap<EntityId, u32>,
    /// The last ticket of each link.
    tickets: BTreeMap<ClientLink, Bytes>,
}

impl Rig {
    fn new(guests: bool) -> Self {
        let (delivery, priority, fields) = Default::default();
        let talk =
            MessageType { tag: TALK, name: "talk".into(), from_players: true, delivery, priority, fields };
        let rules = Rules { tick_rate: RATE, update_every: 1, ..Rules::default() };
        let schema = Schema {
            name: "guards".into(),
            rules,
            messages: vec![talk],
            input: Some(TALK),
            ..Schema::default()
        };
        let mut gateway =
            gateway_of(schema, Roster { guests, token_key: Some(key("ours", 1)), ..Roster::default() });
        gateway.set_unix_seconds(NOW_UNIX_S);
        [HONEST, OTHER].into_iter().for_each(|link| gateway.handle_connected(Time(0), link));
        let token = token(&key("ours", 1), (true, false), NOW_UNIX_S + 1);
        let honest = Client::with_token(&Visit::Play("ada".into()), token.as_deref());
        let (lines, posts, inputs, tickets) = Default::default();
        Self { gateway, lines, honest, tick: Tick(1), posts, inputs, tickets }
    }

    fn with_both_seated() -> Self {
        let mut rig = Self::new(true);
        rig.say(OTHER, &hello(&Greeting::Begin(Visit::Play("eve".into()), None)));
        (0..3).for_each(|_| rig.run_frame());
        rig
    }

    fn now(&self) -> Time {
        Timetable::new(Tempo::full_speed(Time(0)), RATE).after(self.tick, 1)
    }

    fn say(&mut self, link: ClientLink, message: &[u8]) {
        self.gateway.handle_message(self.now(), link, message);
    }

    fn send_inputs(&mut self, before: u32, count: usize) {
        let (mut datagram, inputs) = (Vec::new(), std::iter::repeat_n((&[][..], Moment(0)), count));
        Uplink::write((0, std::iter::empty()), (before, inputs), 1200, &mut datagram);
        self.gateway.handle_datagram(self.now(), OTHER, &datagram);
    }

    fn run_frame(&mut self) {
        self.tick = self.tick + 1;
        let now = self.now();
        _ = self.honest.send_input(now, (TALK, "talk"), &[], 0.0);
        while let Some(message) = self.honest.poll_message() {
            self.say(HONEST, &message);
        }
        self.honest
            .poll_datagram(now, 1200)
            .into_iter()
            .for_each(|each| self.gateway.handle_datagram(now, HONEST, each));
        let seats = [(1, self.inputs.get(&EntityId(1)).copied().unwrap_or(0)), (2, 0)].map(|(id, inputs)| {
            SeatReport {
                session: SessionId(id),
                entity: EntityId(id),
                moves: 0,
                epoch: Epoch(0),
                next_owner: None,
                at: DVec3::ZERO,
                deeds_received: inputs.into(),
                inputs_applied: inputs,
                inputs_waiting: 0,
                own_record: Bytes::new(),
            }
        });
        let feed = Feed {
            tick: self.tick,
            seats: seats.into(),
            posts: std::mem::take(&mut self.posts),
            news: Vec::new(),
        };
        self.gateway.handle_frame(now, Peer::Cell(CELL), &encode(&feed));
        self.gateway.handle_timeout(now);
        while self.gateway.serve(now, usize::MAX, &mut self.lines) {}
        while let Some(action) = self.gateway.poll_action() {
            let Action::Send(Peer::Cell(_), frame) = action else { continue };
            for errand in decode::<Errands>(&frame, "errands").unwrap().deeds {
                *self.inputs.entry(errand.entity).or_default() +=
                    u32::from(matches!(errand.deed, Deed::Input(_)));
            }
        }
        for (link, is_datagram, bytes) in self.lines.mail.drain(..) {
            if let (false, Ok(ToClient::Ticket(ticket))) = (is_datagram, decode(&bytes, "message")) {
                self.tickets.insert(link, ticket);
            }
            match (link, is_datagram) {
                (HONEST, true) => self.honest.handle_datagram(now, &bytes).unwrap(),
                (HONEST, false) => self.honest.handle_message(now, &bytes).unwrap(),
                _ => {}
            }
        }
    }

    /// Why a new connection that says this is closed, if it is.
    fn answer_to(&mut self, greeting: &Greeting) -> Option<String> {
        let link = 100 + self.tick.0 as u64;
        self.gateway.handle_connected(self.now(), link);
        self.say(link, &hello(greeting));
        self.run_frame();
        let was_told = self.tickets.contains_key(&link);
        self.lines.closed.remove(&link).inspect(|_| assert!(!was_told))
    }
}

#[test]
fn a_visit_needs_a_sound_token_with_the_right_unless_guests_are_welcome() {
    let (ours, both, later) = (key("ours", 1), (true, true), NOW_UNIX_S + 1);
    let [play, watch] = [Visit::Play("ada".into()), Visit::Watch(DVec3::ZERO)];
    for guests in [false, true] {
        let mut rig = Rig::new(guests);
        let no_guests = (!guests).then_some("takes no guests");
        for (visit, token, refusal) in [
            (&play, token(&ours, (true, false), later), None),
            (&watch, token(&ours, (false, true), later), None),
            (&play, token(&ours, (false, true), later), Some("no right to play")),
            (&watch, token(&ours, (true, false), later), Some("no right to spectate")),
            (&play, token(&ours, both, NOW_UNIX_S - 5), Some("expired 5 s ago")),
            (&play, token(&key("ours", 2), both, later), Some("forged")),
            (&play, token(&key("theirs", 1), both, later), Some("another world")),
            (&play, None, no_guests),
            (&watch, None, no_guests),
        ] {
            match (rig.answer_to(&Greeting::Begin(visit.clone(), token)), refusal) {
                (Some(reason), Some(words)) => assert!(reason.contains(words), "{reason}"),
                (reason, words) => assert_eq!(reason.as_deref(), words),
            }
        }
    }
}

#[test]
fn a_ticket_outlasts_its_token_but_not_a_changed_bit() {
    let mut rig = Rig::with_both_seated();
    rig.gateway.set_unix_seconds(NOW_UNIX_S + 3600);
    let ticket = rig.tickets[&HONEST].to_vec();
    let mut resume = |ticket: &[u8], attempt| {
        rig.answer_to(&Greeting::Resume(Resume {
            ticket: ticket.to_vec().into(),
            attempt,
            mark: None,
            arrived: 0,
        }))
    };
    assert_eq!(resume(&ticket, 1), None);
    assert_eq!(resume(&ticket, 1000).unwrap(), "the client has resumed too often");
    for place in 0..ticket.len() {
        let mut changed = ticket.clone();
        changed[place] ^= 1;
        for spoilt in [&changed, &ticket[..place]] {
            let refusal = resume(spoilt, 1).unwrap();
            let names_another_zone = place <= "main".len() && refusal.starts_with("no zone");
            assert!(
                refusal == "the ticket is not of this world, which may have been restarted: join again"
                    || names_another_zone,
                "{refusal}"
            );
        }
    }
}

#[test]
fn a_spectators_ticket_lapses_once_the_grace_is_well_past() {
    let mut rig = Rig::new(true);
    rig.say(OTHER, &hello(&Greeting::Begin(Visit::Watch(DVec3::ZERO), None)));
    rig.run_frame();
    let resume = Resume { ticket: rig.tickets[&OTHER].clone(), attempt: 1, mark: None, arrived: 0 };
    for (seconds, answer) in [(20, None), (6, Some("the player was away for too long"))] {
        (0..seconds * RATE).for_each(|_| rig.run_frame());
        assert_eq!(rig.answer_to(&Greeting::Resume(resume.clone())).as_deref(), answer);
    }
}

#[test]
fn a_client_that_floods_or_sends_garbage_is_dropped_while_anothers_rates_hold() {
    type Abuse = fn(&mut Rig);
    let abuses: [(Abuse, &str); 9] = [
        (|rig| rig.send_inputs(0, 0), "too many datagrams"),
        (|rig| rig.say(OTHER, &encode(&FromClient::Ping)), "too many pings"),
        (|rig| rig.say(OTHER, &encode(&FromClient::Knock)), "too many pings"),
        (|rig| rig.say(OTHER, &encode(&FromClient::Message(talk()))), "too many messages"),
        (|rig| rig.say(OTHER, &encode(&FromClient::Took)), "not asked"),
        (|rig| rig.say(OTHER, &encode(&FromClient::Noted)), "not asked"),
        (|rig| rig.say(OTHER, &hello(&Greeting::Begin(Visit::Play(String::new()), None))), "once"),
        (|rig| rig.say(OTHER, &[0xff; 9]), "malformed"),
        (|rig| rig.gateway.handle_datagram(rig.now(), OTHER, &[0xff; 9]), "malformed"),
    ];
    for (abuse, words) in abuses {
        let mut rig = Rig::with_both_seated();
        let before = rig.honest.stats();
        for _ in 0..RATE {
            (0..200).for_each(|_| abuse(&mut rig));
            rig.run_frame();
        }
        assert!(
            rig.lines.closed.len() == 1 && rig.lines.closed[&OTHER].contains(words),
            "{:?}",
            rig.lines.closed
        );
        let after = rig.honest.stats();
        assert_eq!(
            (after.updates - before.updates, after.inputs_applied - before.inputs_applied),
            (RATE.into(), RATE)
        );
    }
}

#[test]
fn a_client_that_hurries_its_inputs_gets_no_further_ahead_than_the_window_and_reaches_only_its_own_entity() {
    let mut rig = Rig::with_both_seated();
    for frame in 0..RATE {
        (0..10).for_each(|each| rig.send_inputs((10 * frame + each) * INPUT_WINDOW, INPUT_WINDOW as usize));
        rig.run_frame();
    }
    let honest = rig.honest.stats().inputs_sent;
    assert_eq!(rig.inputs, [(EntityId(1), honest), (EntityId(2), INPUT_WINDOW)].into());
}

#[test]
fn a_post_that_a_cells_heir_sends_again_is_told_once() {
    let mut rig = Rig::with_both_seated();
    let post = |index, to| Post {
        from: EntityId(9),
        stamp: Stamp { tick: rig.tick + 1, index },
        came_from: None,
        to,
        notice: Notice::Message(talk()),
    };
    let posts = [post(0, Address::Zone), post(1, Address::Player(SessionId(1), 0)), post(2, Address::Zone)];
    for (sent, told) in [(2, 2), (3, 1), (3, 0)] {
        rig.posts = posts[..sent].into();
        (0..RATE).for_each(|_| rig.run_frame());
        let events = std::iter::from_fn(|| rig.honest.poll_event());
        assert_eq!(events.filter(|event| matches!(event, Event::Message(..))).count(), told);
    }
}
