//! What a cell records for the simulator's checkers.

use bytes::Bytes;
use cellmesh_wire::control::Row;
use cellmesh_wire::letter::{Letter, Stamp};
use cellmesh_wire::ties::Mount;
use cellmesh_wire::transfer::Pass;
use cellmesh_wire::{CellId, EntityId, SessionId, Tick};
use glam::DVec3;

/// Something that happened in a cell.
#[derive(Clone, Debug)]
pub enum Event {
    /// An entity is to be born, and can be sent messages. A character that is put away dies, and is conceived again.
    Conceived(EntityId),
    /// An entity came to exist.
    Born(EntityId),
    /// An entity had its turn.
    Turn(TurnRecord),
    /// An entity ceased to exist.
    Died(EntityId),
    /// A message was sent, and is due at this tick.
    Sent(LetterName, Tick),
    /// A message was handled.
    Handled(LetterName),
    /// A player's input had its tick, after so many others.
    Input(SessionId, u32, Bytes),
    /// A player drives an entity from now on, or none ever again.
    Seated(SessionId, Option<EntityId>),
    /// An entity rides on another from the end of this tick, or on none.
    Tied(EntityId, Option<Mount>),
    /// An entity gets no more turns.
    SetAside(EntityId),
    /// A transfer has come a step further, in this tick.
    Crossing(Pass, Tick, Crossing),
    /// The cell has taken over all that another had at the end of this tick.
    Inherited(CellId, Tick),
    /// The tick has ended, with these entities in the cell, and was stale for this cause, if any.
    Census(Vec<Row>, Option<&'static str>),
}

/// The steps of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crossing {
    /// This entity has left the world.
    Left(EntityId),
    /// The other zone has made it anew.
    Arrived,
    /// The first has let go of it.
    Released,
    /// It stays after all.
    TurnedBack,
}

/// A bug that is planted in a cell, to prove that the checkers catch it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A home believes whichever cell claimed an entity last.
    NoEpochCheck,
    /// A parcel that comes again is taken again.
    NoDeduplication,
    /// What a tick has made leaves before the backup holds that tick.
    EarlyRelease,
    /// A cell keeps no receipt for an entity from another zone.
    NoReceipts,
    /// It keeps one, and tells neither its backup nor the checkpoint.
    UnsavedReceipts,
}

/// Names a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LetterName {
    /// The sender.
    pub from: EntityId,
    /// The target.
    pub to: EntityId,
    /// Its name among the sender's messages.
    pub stamp: Stamp,
    /// The sender, if it keeps its place among that one's messages; otherwise its own.
    pub source: EntityId,
    /// Whether it comes back if its target is gone.
    pub returns: bool,
    /// Not 0 if it has come back.
    pub rank: u8,
}

impl From<&Letter> for LetterName {
    fn from(letter @ &Letter { from, to, stamp, ref nature, .. }: &Letter) -> Self {
        Self { from, to, stamp, source: letter.source(), returns: nature.returns(), rank: nature.rank() }
    }
}

/// What an entity began a turn with.
#[derive(Clone, Debug)]
pub struct TurnRecord {
    /// The entity.
    pub id: EntityId,
    /// The digest of its own state.
    pub own: u64,
    /// Where it sensed from: its position, or where it had just landed.
    pub centre: DVec3,
    /// The sum of the digests of all that it could sense.
    pub sensed: u64,
    /// The sum of the digests of the world-wide entities.
    pub worldwide: u64,
    /// The tick until which it then chose to sleep.
    pub wakes: Tick,
    /// Where it then asked to be teleported.
    pub teleport: Option<DVec3>,
}

#[derive(Debug)]
pub(crate) struct Journal(Option<Vec<(Tick, Event)>>);

impl Journal {
    pub fn new(is_kept: bool) -> Self {
        Self(is_kept.then(Vec::new))
    }

    pub fn is_kept(&self) -> bool {
        self.0.is_some()
    }

    pub fn note(&mut self, tick: Tick, event: impl FnOnce() -> Event) {
        if let Some(events) = &mut self.0 {
            events.push((tick, event()));
        }
    }

    pub fn take(&mut self) -> Vec<(Tick, Event)> {
        self.0.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
