//! Which cell is home to a key, while the set of cells changes.

use cellmesh_wire::CellId;
use cellmesh_wire::hash::home_of;
use cellmesh_wire::roster::Roster;

/// During a change everything is registered at its old and its new home and looked up at the old, so that no
/// look-up finds an empty home whichever roster a cell has.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Homes {
    present: Vec<CellId>,
    next: Option<Vec<CellId>>,
}

impl Homes {
    pub fn of(roster: &Roster) -> Self {
        Self { present: roster.homes.clone(), next: roster.next_homes.clone() }
    }

    /// The cells at which keys are looked up. Each has been in the world for long enough to own entities.
    pub fn present(&self) -> impl Iterator<Item = CellId> {
        self.present.iter().copied()
    }

    /// Every cell that is home to anything, perhaps twice.
    pub fn cells(&self) -> impl Iterator<Item = CellId> {
        self.present.iter().chain(self.next.iter().flatten()).copied()
    }

    /// Whether keys are now looked up where they were not registered before, as when a home has died.
    pub fn is_break_from(&self, before: &Self) -> bool {
        !before.present.is_empty()
            && self.present != before.present
            && Some(&self.present) != before.next.as_ref()
    }

    /// Where to look a key up.
    pub fn lookup(&self, key: u64) -> Option<CellId> {
        home_of(key, &self.present)
    }

    /// Where to register it.
    pub fn all(&self, key: u64) -> impl Iterator<Item = CellId> + use<> {
        let present = self.lookup(key);
        let next = self.next.as_ref().and_then(|cells| home_of(key, cells));
        present.into_iter().chain(next.filter(|&next| Some(next) != present))
    }

    pub fn includes(&self, key: u64, cell: CellId) -> bool {
        self.all(key).any(|home| home == cell)
    }

    /// The homes of a key that it did not have before.
    pub fn gained(&self, before: &Self, key: u64) -> impl Iterator<Item = CellId> {
        self.all(key).filter(move |&home| !before.includes(key, home))
    }
}
