//! Messages to whoever is near: each is encoded once, and goes into the updates that have room for it.

use cellmesh_wire::EntityId;
use cellmesh_wire::Tag;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::schema::{Delivery, KindIndex, Priority, Schema};
use cellmesh_wire::stream::{BitWriter, Current, Handle, Lane, Layout, code_bits};
use glam::DVec3;

use super::sight::Scene;
use super::table::{Brief, Slot, Table};
use super::view::View;

/// The most that a frame holds. Those of the lowest priority are dropped.
const MAX_SHOUTS: usize = 65_536;

/// A message to whoever is near.
#[derive(Debug)]
pub(crate) struct Shout {
    pub from: EntityId,
    pub at: DVec3,
    pub kind: KindIndex,
    pub seen_by: Option<u32>,
    pub message: PlayerMessage,
}

#[derive(Debug)]
struct Type {
    tag: Tag,
    /// Its place among the schema's.
    index: u32,
    range: f64,
    priority: Priority,
    layout: Layout,
}

#[derive(Clone, Copy, Debug)]
struct Encoded {
    sender: (EntityId, Option<Slot>),
    brief: Brief,
    index: u32,
    priority: Priority,
    start: usize,
    count: u32,
}

#[derive(Debug, Default)]
pub(super) struct Nearby {
    types: Vec<Type>,
    longest_range: f64,
    /// In the order in which they were sent.
    shouts: Vec<Encoded>,
    /// Each one's position, squared range and place, in order of x.
    places: Vec<(DVec3, f64, u32)>,
    bits: BitWriter,
    state: Vec<Lane>,
    blobs: Vec<Vec<u8>>,
    /// For one client: their priorities, squared distances, places and senders' handles.
    chosen: Vec<(Priority, u32, u32, Option<Handle>)>,
}

impl Nearby {
    pub fn new(schema: &Schema) -> Self {
        let types = (0..).zip(&schema.messages).filter_map(|(index, ty)| {
            let Delivery::IndirectDiscrete(range) = ty.delivery else { return None };
            Some(Type {
                tag: ty.tag,
                index,
                range,
                priority: ty.priority,
                layout: Layout::of_fields(&ty.fields),
            })
        });
        let types: Vec<_> = types.collect();
        Self { longest_range: types.iter().map(|ty| ty.range).fold(0.0, f64::max), types, ..Self::default() }
    }

    pub fn begin_frame(&mut self, table: &Table, shouts: &[Shout]) {
        self.bits.clear();
        self.shouts.clear();
        self.places.clear();
        for shout in shouts.iter().filter(|shout| shout.at.is_finite()) {
            let Some(ty) = self.types.iter().find(|ty| ty.tag == shout.message.tag) else { continue };
            self.state.clear();
            self.state.resize(ty.layout.lanes(), 0);
            self.blobs.iter_mut().for_each(Vec::clear);
            self.blobs.resize(self.blobs.len().max(ty.layout.blobs()), Vec::new());
            ty.layout.quantize(&shout.message.record, &mut self.state, &mut self.blobs);
            let start = self.bits.bits();
            ty.layout
                .write_whole(Current { frame: 0, state: &self.state, blobs: &self.blobs }, &mut self.bits);
            self.places.push((shout.at, ty.range * ty.range, self.shouts.len() as u32));
            self.shouts.push(Encoded {
                sender: (shout.from, table.slot_of(shout.from)),
                brief: Brief { at: shout.at, seen_by: shout.seen_by.unwrap_or(0), kind: shout.kind },
                index: ty.index,
                priority: ty.priority,
                start,
                count: (self.bits.bits() - start) as u32,
            });
        }
        if self.places.len() > MAX_SHOUTS {
            self.places.select_nth_unstable_by_key(MAX_SHOUTS, |each| {
                (self.shouts[each.2 as usize].priority, each.2)
            });
            self.places.truncate(MAX_SHOUTS);
        }
        self.places.sort_unstable_by(|a, b| a.0.x.total_cmp(&b.0.x));
    }

    /// Chooses a client's messages, by priority and then nearest first. Returns their bits, which are
    /// within the first of two limits, or within the second for one alone.
    pub fn choose(
        &mut self,
        Scene { sight, eye, .. }: Scene<'_>,
        view: &View,
        room: (usize, usize),
    ) -> usize {
        self.chosen.clear();
        let first = self.places.partition_point(|place| place.0.x < eye.at.x - self.longest_range);
        for &(at, limit, place) in
            self.places[first..].iter().take_while(|each| each.0.x <= eye.at.x + self.longest_range)
        {
            let (squared, shout) = (at.distance_squared(eye.at), &self.shouts[place as usize]);
            let is_own = || eye.own.is_some() && eye.own == shout.sender.1;
            if squared <= limit && (!sight.can_hide() || is_own() || sight.allows(eye, &shout.brief)) {
                self.chosen.push((shout.priority, (squared as f32).to_bits(), place, None));
            }
        }
        self.chosen.sort_unstable();
        let (mut used, mut count) = (0, 0);
        for index in 0..self.chosen.len() {
            let (priority, squared, place, _) = self.chosen[index];
            let shout = &self.shouts[place as usize];
            let handle = shout.sender.1.and_then(|slot| view.find(slot));
            let handle = handle.filter(|&handle| view.known[usize::from(handle)].is_shown());
            let sender = handle.map_or(u64::BITS, |handle| code_bits(handle.into(), 8));
            let bits = (code_bits(shout.index, 1) + 1 + sender + shout.count) as usize;
            if bits > room.1 {
                continue;
            }
            if count > 0 && used + bits > room.0 {
                break;
            }
            (self.chosen[count], used, count) = ((priority, squared, place, handle), used + bits, count + 1);
        }
        self.chosen.truncate(count);
        self.chosen.sort_unstable_by_key(|chosen| chosen.2);
        used + code_bits(count as u32, 0) as usize
    }

    /// Writes those that have been chosen, once.
    pub fn write(&mut self, out: &mut BitWriter) {
        out.put_code(self.chosen.len() as u32, 0);
        for (_, _, place, handle) in self.chosen.drain(..) {
            let shout = &self.shouts[place as usize];
            out.put_code(shout.index, 1);
            out.put_flag(handle.is_some());
            match handle {
                Some(handle) => out.put_code(handle.into(), 8),
                None => out.put_long(shout.sender.0.0),
            }
            out.append(self.bits.read_from(shout.start), shout.count as usize);
        }
    }
}
