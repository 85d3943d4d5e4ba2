//! One visit that uses every part of the protocol, held to docs/protocol-golden.txt.
//!
//! `CELLMESH_BLESS=1 cargo test -p cellmesh-gateway --test golden` writes that file anew.

mod common;

use std::fmt::Write;

use cellmesh_client::{Client, Event};
use cellmesh_gateway::{ClientLink, Clients};
use cellmesh_wire::backlog::{Backlog, Kept, Said};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::{Address, Feed, Notice, Post, Resumption, SeatReport};
use cellmesh_wire::letter::Stamp;
use cellmesh_wire::news::{Item, News, Put};
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::play::Visit;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::schema::*;
use cellmesh_wire::value::Value;
use cellmesh_wire::*;
use glam::{DVec3, Quat};

use self::common::{CELL, gateway_of};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/protocol-golden.txt");
const PREFACE: &str = "\
# One visit, as protocol.md specifies it, in hexadecimal. Messages are shown without their length.
#   >  from the client      <  to the client      x  to the client, but lost
#   =  what the client then holds: the frame, an entity's id, where it is reckoned to be, and its fields
#   !  a message that it has been given: the sender, the type and the record
#   ~  the connection has failed, and what follows is on a new one
";
const LOST_FRAME: i64 = 17;
/// It comes in several updates, the last first.
const SPLIT_FRAME: i64 = 20;
/// The client resumes, and a frame later it has its seat. It then sends again its last message, and is sent again the
/// last but one that it was told.
const RESUME_FRAME: i64 = 32;
const TOLD_FRAMES: [i64; 3] = [11, 28, 30];
const ASKING_FRAMES: [i64; 2] = [5, 31];
const LAST_FRAME: i64 = 42;
const PLAYER: EntityId = EntityId(101);

fn field(name: &str, scalar: Scalar, shape: Shape) -> Field {
    let audience = if name == "ammo" { Audience::Owner } else { Audience::Everyone };
    Field { tag: Tag::of(name), name: name.into(), audience, ty: FieldType { scalar, shape } }
}

fn schema() -> Schema {
    let kind = |name: &str, flat, fields| {
        let body = Some(Body { flat, step: 0.01, sense: 0.0, max_speed: 20.0, ..Body::default() });
        Kind { tag: Tag::of(name), name: name.into(), body, sight: Sight::default(), groups: vec![], fields }
    };
    let message = |name: &str, delivery| {
        let fields = vec![field("n", Scalar::Signed(2), Shape::One)];
        MessageType {
            tag: Tag::of(name),
            name: name.into(),
            from_players: true,
            delivery,
            priority: Priority::Normal,
            fields,
        }
    };
    let runner = vec![
        field("yaw", Scalar::Angle(8), Shape::One),
        field("health", Scalar::Unsigned(1), Shape::One),
        field("ammo", Scalar::Unsigned(1), Shape::One),
    ];
    let kite = vec![
        field("turn", Scalar::Rotation(10), Shape::One),
        field("holder", Scalar::Entity, Shape::Optional),
        field("note", Scalar::Text(200), Shape::One),
    ];
    let mut kinds = vec![kind("runner", true, runner), kind("kite", false, kite)];
    kinds.sort_by_key(|kind| kind.tag);
    let mut messages =
        vec![message("push", Delivery::DirectDiscrete), message("bang", Delivery::IndirectDiscrete(50.0))];
    messages.sort_by_key(|ty| ty.tag);
    let rules =
        Rules { tick_rate: 15, update_every: 1, flat: true, budget_bytes_per_s: 4500, ..Rules::default() };
    Schema {
        name: "golden".into(),
        rules,
        kinds,
        messages,
        input: Some(Tag::of("push")),
        facts: vec![],
        occluders: vec![],
    }
}

fn record_of(fields: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, value) in fields {
        let audience = field(name, Scalar::Bool, Shape::One).audience;
        record::push(&mut bytes, Tag::of(name), audience, |out| out.extend(*value));
    }
    bytes
}

/// Each entity in a frame: its id, its kind's name, its position and its fields.
fn world(frame: i64) -> Vec<(EntityId, &'static str, DVec3, Vec<u8>)> {
    let t = frame as f64;
    let runner = |id, x, y, yaw: f64, health| {
        (
            EntityId(id),
            "runner",
            DVec3::new(x, y, 0.0),
            record_of(&[("yaw", &(yaw as f32).to_le_bytes()), ("health", &[health])]),
        )
    };
    let (half, note) = (t as f32 * 0.04, if frame < 22 { "up".into() } else { "long ".repeat(18) });
    let turn =
        Quat::from_xyzw(half * 0.6, -half * 0.8, 0.1, 0.7).normalize().to_array().map(f32::to_le_bytes);
    let (mut holder, mut text) = (vec![u8::from(frame >= 12)], Vec::new());
    holder.extend(PLAYER.0.to_le_bytes().iter().filter(|_| frame >= 12));
    put_sized(&mut text, note.as_bytes());
    let kite = record_of(&[("turn", turn.as_flattened()), ("holder", &holder), ("note", &text)]);
    let mut entities = vec![
        // One on straight lines, one that swerves in every frame, and one that rests, leaves and comes back.
        runner(
            PLAYER.0,
            1.0 + 0.33 * t.min(14.0),
            2.0 + 0.2 * (t - 14.0).max(0.0),
            0.0,
            if frame < 9 { 100 } else { 75 },
        ),
        runner(
            102,
            9.0 + 0.012 * t * t + [0.0, 0.2, 0.3, 3.0, 3.0][(frame as usize).clamp(24, 32) / 2 - 12],
            3.0 + 0.3 * t + 0.04 * (t * t % 3.0),
            6.0 + t * 0.1,
            50,
        ),
        (EntityId(104), "kite", DVec3::new(5.0, 5.0 + 0.007 * t * t, 20.0 - 0.1 * t), kite),
    ];
    entities.extend((!(13..20).contains(&frame)).then(|| runner(103, 7.0, 7.5, 1.0, 1)));
    entities
}

fn feed(schema: &Schema, frame: i64, inputs: u32) -> Feed {
    let (mut feed, mut items, epoch) = (Feed { tick: Tick(frame), ..Feed::default() }, Vec::new(), Epoch(0));
    for (id, name, at, record) in &world(frame) {
        let kind = schema.kinds.iter().position(|kind| kind.name == *name).unwrap() as KindIndex;
        Item::Put(Put { id: *id, epoch, kind, at: *at, moving: None, trail: &[], record }).write(&mut items);
    }
    (frame == 13).then(|| Item::Remove(EntityId(103), epoch).write(&mut items));
    feed.news.push(News {
        chunk: Chunk::default(),
        whole_since: (frame == 2).then_some(Tick(2)),
        items: items.into(),
    });
    let (at, session, own_record) = (
        world(frame)[0].2,
        SessionId(if frame > RESUME_FRAME { 2 } else { 1 }),
        record_of(&[("ammo", &[12 - u8::from(frame >= 10)])]).into(),
    );
    feed.seats.push(SeatReport {
        session,
        entity: PLAYER,
        moves: 0,
        epoch,
        next_owner: None,
        at,
        deeds_received: inputs.into(),
        inputs_applied: inputs,
        inputs_waiting: 0,
        own_record,
    });
    let (from, stamp) = (EntityId(102), |frame| Stamp { tick: Tick(frame), index: 0 });
    let message = |name| PlayerMessage {
        tag: Tag::of(name),
        request: None,
        record: record_of(&[("n", &(-300i16).to_le_bytes())]).into(),
    };
    let mut post =
        |to, notice| feed.posts.push(Post { from, stamp: stamp(frame), came_from: None, to, notice });
    if frame == 10 {
        post(Address::Near { at, kind: 0, seen_by: None }, Notice::Message(message("bang")));
    } else if let Some(number) = TOLD_FRAMES.iter().position(|&told| told == frame) {
        post(Address::Player(session, number as u64), Notice::Message(message("push")));
    } else if frame == RESUME_FRAME + 1 {
        let mut backlog = Backlog::default();
        for frame in [28, 30, RESUME_FRAME] {
            backlog.keep(Kept { from, stamp: stamp(frame), said: Said::Message(message("push")) });
        }
        let resumption = Resumption { backlog, inputs_received: inputs, messages_received: [1, 0] };
        post(Address::Player(session, 0), Notice::Resumed(Box::new(resumption)));
    }
    feed
}

/// What the gateway has sent, and whether each is a datagram; and the longest datagram.
struct Mail(Vec<(bool, Vec<u8>)>, usize);

impl Clients for Mail {
    fn send_message(&mut self, _: ClientLink, message: &[u8]) {
        self.0.push((false, message.into()));
    }

    fn send_datagram(&mut self, _: ClientLink, datagram: &[u8]) {
        self.0.push((true, datagram.into()));
    }

    fn max_datagram(&mut self, _: ClientLink) -> usize {
        self.1
    }

    fn flush(&mut self, _: ClientLink) -> usize {
        0
    }

    fn close(&mut self, _: ClientLink, reason: &str) {
        panic!("{reason}");
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Also checks the client's picture against the truth, so that the file cannot bless a wrong one.
fn describe(client: &mut Client, schema: &Schema, text: &mut String) {
    while let Some(event) = client.poll_event() {
        if let Event::Message(from, PlayerMessage { tag, record, .. }) = event {
            writeln!(text, "! {from} {} {}", schema.message(tag).unwrap().name, hex(&record)).unwrap();
        }
    }
    let (frame, mut held) = (client.frame(), Vec::from_iter(client.view().iter()));
    held.sort_by_key(|seen| seen.id());
    for seen in held {
        let truth = world(seen.confirmed().into()).into_iter().find(|each| each.0 == seen.id()).unwrap();
        assert!(seen.position(seen.confirmed()).unwrap().distance(truth.2) < 0.01);
        let (DVec3 { x, y, z }, record) = (seen.position(frame).unwrap(), seen.record());
        write!(text, "= {frame} {} {x:.4} {y:.4} {z:.4}", seen.id()).unwrap();
        for Field { tag, name, ty, .. } in &schema.kinds[usize::from(seen.kind())].fields {
            let own = record::find(client.own_record(), *tag).filter(|_| seen.id() == PLAYER);
            if let Some(bytes) = record::find(&record, *tag).or(own) {
                write!(text, " {name}=\"{}\"", Value::read(ty, bytes).unwrap()).unwrap();
            }
        }
        text.push('\n');
    }
}

#[test]
fn a_visit_is_the_golden_bytes() {
    let (schema, timetable) = (schema(), Timetable::new(Tempo::full_speed(Time(0)), 15));
    let (mut gateway, mut client) = (
        gateway_of(schema.clone(), Roster { guests: true, ..Roster::default() }),
        Client::new(&Visit::Play("Ada".into())),
    );
    let (mut text, mut returning) = (PREFACE.to_owned(), std::collections::VecDeque::new());
    gateway.handle_connected(Time(0), 0);
    for frame in 2..=LAST_FRAME {
        let (now, mut mail) =
            (timetable.after(Tick(frame), 1), Mail(Vec::new(), if frame == SPLIT_FRAME { 32 } else { 1200 }));
        text.push('\n');
        let link = ClientLink::from(frame >= RESUME_FRAME);
        if frame == RESUME_FRAME {
            text.push_str("~\n");
            returning.clear();
            gateway.handle_disconnected(now, 0);
            gateway.handle_connected(now, link);
            client.resume(now);
        } else if ASKING_FRAMES.contains(&frame) {
            client.send_message((Tag::of("push"), "push"), &record_of(&[("n", &[7, 0])]), false).unwrap();
        }
        while let Some(message) = client.poll_message() {
            writeln!(text, "> message {}", hex(&message)).unwrap();
            gateway.handle_message(now, link, &message);
        }
        // A datagram from the client misses one frame.
        let _ = client.send_input(
            now,
            (Tag::of("push"), "push"),
            &record_of(&[("n", &(frame as i16 / 4).to_le_bytes())]),
            client.seconds_at(client.frame()),
        );
        if let Some(datagram) = client.poll_datagram(now, 1200) {
            writeln!(text, "> datagram {}", hex(datagram)).unwrap();
            returning.push_back(datagram.to_vec());
        }
        while returning.len() > 1 {
            gateway.handle_datagram(now, link, &returning.pop_front().unwrap());
        }
        gateway.handle_frame(
            now,
            Peer::Cell(CELL),
            &encode(&feed(&schema, frame, client.stats().inputs_sent.saturating_sub(2))),
        );
        gateway.handle_timeout(now);
        while gateway.serve(now, usize::MAX, &mut mail) {}
        (frame == SPLIT_FRAME).then(|| mail.0.reverse());
        for (is_datagram, bytes) in mail.0 {
            let (is_lost, sort) =
                (is_datagram && frame == LOST_FRAME, if is_datagram { "datagram" } else { "message" });
            writeln!(text, "{} {sort} {}", if is_lost { 'x' } else { '<' }, hex(&bytes)).unwrap();
            match (is_datagram, is_lost) {
                (false, _) => client.handle_message(now, &bytes).unwrap(),
                (true, false) => client.handle_datagram(now, &bytes).unwrap(),
                (true, true) => {}
            }
        }
        describe(&mut client, &schema, &mut text);
    }
    assert!(
        client.view().iter().all(|seen| i64::from(seen.confirmed()) == LAST_FRAME)
            && client.view().iter().count() == 4
    );
    assert!(
        ["> message 02\n", "> message 05\n", "< message 0901\n", " bang ", " push ", "long long"]
            .iter()
            .all(|part| text.contains(part)),
        "{text}"
    );
    assert_eq!(text.matches("! 102 push").count(), TOLD_FRAMES.len() + 1);
    if std::env::var_os("CELLMESH_BLESS").is_some() {
        std::fs::write(PATH, &text).unwrap();
    }
    let golden = std::fs::read_to_string(PATH).unwrap();
    text.lines().zip(golden.lines()).for_each(|(line, golden)| assert_eq!(line, golden));
    assert_eq!(text.lines().count(), golden.lines().count());
}
