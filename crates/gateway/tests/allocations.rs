//! In the steady state a gateway allocates for a feed, and not for each input, message or update.

mod common;

use cellmesh_gateway::{ClientLink, Clients, Gateway};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::{Address, Feed, Notice, Post, SeatReport};
use cellmesh_wire::letter::Stamp;
use cellmesh_wire::news::{Item, News, Put};
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::play::{FromClient, Greeting, Uplink, Visit};
use cellmesh_wire::roster::Roster;
use cellmesh_wire::schema::*;
use cellmesh_wire::*;
use glam::{DVec2, DVec3};

use self::common::{CELL, gateway_of};

const PLAYERS: u64 = 400;
const TALK: Tag = Tag(1);
const NOISE: Tag = Tag(2);

/// Counts each client's updates.
struct Sink(Vec<u32>);

impl Clients for Sink {
    fn send_message(&mut self, _: ClientLink, _: &[u8]) {}

    fn send_datagram(&mut self, link: ClientLink, _: &[u8]) {
        self.0[link as usize] += 1;
    }

    fn max_datagram(&mut self, _: ClientLink) -> usize {
        1200
    }

    fn flush(&mut self, _: ClientLink) -> usize {
        0
    }

    fn close(&mut self, _: ClientLink, reason: &str) {
        panic!("{reason}");
    }
}

fn gateway() -> Gateway {
    let ty = FieldType { scalar: Scalar::Unsigned(1), shape: Shape::One };
    let fields = vec![Field { tag: TALK, name: "word".into(), audience: Audience::Everyone, ty }];
    let (delivery, priority) = Default::default();
    let talk = MessageType { tag: TALK, name: "talk".into(), from_players: true, delivery, priority, fields };
    let noise = MessageType {
        tag: NOISE,
        name: "noise".into(),
        delivery: Delivery::IndirectDiscrete(9.0),
        ..talk.clone()
    };
    let body = Some(Body { flat: true, step: 0.01, sense: 0.0, max_speed: 100.0, ..Body::default() });
    let schema = Schema {
        name: "ring".into(),
        rules: Rules { tick_rate: 15, update_every: 1, ..Rules::default() },
        kinds: vec![Kind {
            tag: TALK,
            name: "dancer".into(),
            body,
            sight: Sight::default(),
            groups: vec![],
            fields: vec![],
        }],
        messages: vec![talk, noise],
        input: Some(TALK),
        facts: vec![],
        occluders: vec![],
    };
    let mut gateway = gateway_of(schema, Roster { guests: true, ..Roster::default() });
    for link in 0..PLAYERS {
        gateway.handle_connected(Time(0), link);
        gateway.handle_message(
            Time(0),
            link,
            &encode(&FromClient::Hello(
                PROTOCOL_VERSION,
                encode(&Greeting::Begin(Visit::Play(String::new()), None)),
            )),
        );
    }
    gateway
}

/// From the second tick on, every player moves, has had all its deeds, is told something and makes a noise.
fn feed(tick: Tick, word: &[u8]) -> Feed {
    let (mut feed, mut items, done) =
        (Feed { tick, ..Feed::default() }, Vec::new(), (tick.0 - 3).max(0) as u64);
    for number in 1..=PLAYERS {
        let (id, session, epoch) = (EntityId(number), SessionId(number), Epoch(0));
        let at: DVec3 =
            (DVec2::from_angle(tick.0 as f64 / 3.0 + number as f64) + DVec2::X * number as f64).extend(0.0);
        Item::Put(Put { id, epoch, kind: 0, at, moving: None, trail: &[], record: &[] }).write(&mut items);
        let (deeds_received, inputs_applied, own_record) = (2 * done, done as u32, pool::copy(word));
        feed.seats.push(SeatReport {
            session,
            entity: id,
            moves: 0,
            epoch,
            next_owner: None,
            at,
            deeds_received,
            inputs_applied,
            inputs_waiting: 0,
            own_record,
        });
        for (tag, to) in [
            (TALK, Address::Player(session, tick.0 as u64 - 2)),
            (NOISE, Address::Near { at, kind: 0, seen_by: None }),
        ] {
            let notice = Notice::Message(PlayerMessage { tag, request: None, record: pool::copy(word) });
            feed.posts.push(Post { from: id, stamp: Stamp { tick, index: 0 }, came_from: None, to, notice });
        }
    }
    feed.news.push(News {
        chunk: Chunk::default(),
        whole_since: (tick.0 == 2).then_some(Tick(2)),
        items: items.into(),
    });
    feed
}

#[test]
fn a_gateway_does_not_allocate_for_each_input_message_or_update() {
    let (tempo, mut word) = (Tempo::full_speed(Time(0)), Vec::new());
    record::push(&mut word, TALK, Audience::Everyone, |out| out.push(7));
    let talk =
        encode(&FromClient::Message(PlayerMessage { tag: TALK, request: None, record: pool::copy(&word) }));
    let (mut gateway, mut sink, mut uplink) =
        (gateway(), Sink(vec![0; PLAYERS as usize]), Vec::with_capacity(99));
    let mut frame = |tick: Tick| {
        let (now, feed) = (Timetable::new(tempo, 15).after(tick, 1), encode(&feed(tick, &word)));
        let updates = gateway.report().sent_updates;
        let memory = allocation_counter::measure(|| {
            gateway.handle_frame(now, Peer::Cell(CELL), &feed);
            for link in (0..PLAYERS).filter(|_| tick.0 > 2) {
                let inputs = (tick.0 as u32 - 3, [(&*word, cellmesh_wire::Moment(0))].into_iter());
                uplink.clear();
                Uplink::write((sink.0[link as usize], std::iter::empty()), inputs, 99, &mut uplink);
                gateway.handle_datagram(now, link, &uplink);
                gateway.handle_message(now, link, &talk);
            }
            gateway.handle_timeout(now);
            while gateway.serve(now, usize::MAX, &mut sink) || gateway.poll_action().is_some() {}
        });
        (memory.count_total, gateway.report().sent_updates - updates)
    };
    (2..200).for_each(|tick| _ = frame(Tick(tick)));
    let (allocations, updates) =
        (200..250).map(|tick| frame(Tick(tick))).fold((0, 0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    // A frame has 400 each of inputs, messages in, messages out and noises.
    assert!(
        updates / 50 > 100 * PLAYERS && allocations / 50 < 50,
        "{allocations} allocations for {updates} updates"
    );
}
