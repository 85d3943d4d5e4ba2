//! The copies that this cell keeps of others.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_wire::CellId;
use cellmesh_wire::backup::Backup;
use cellmesh_wire::batch::FromCell;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::replica::Replica;
use cellmesh_wire::roster::Backing;

/// The most frames that wait for this cell to have the roster that their sender had. A sender stops after two ticks.
const MAX_WAITING: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Wards {
    /// A copy that has met a malformed frame is `None`. It is still acknowledged, and never promoted.
    copies: BTreeMap<Backing, Option<Replica>>,
    waiting: BTreeMap<Backing, VecDeque<Backup>>,
    /// The cells that have died and left this one their heir.
    pub bequests: Vec<(CellId, Replica)>,
}

impl Wards {
    pub fn handle_backup(&mut self, (cell, me): (CellId, CellId), frame: Backup, member: &mut Member) {
        let theirs = self.waiting.iter().filter(|each| each.0.cell == cell);
        if theirs.map(|each| each.1.len()).sum::<usize>() < MAX_WAITING {
            self.waiting.entry(Backing { cell, backup: me, term: frame.term }).or_default().push_back(frame);
        }
        self.apply(member);
    }

    /// A frame from a cell could not be read, and may have been for its copy.
    pub fn distrust(&mut self, cell: CellId, member: &mut Member) {
        self.copies.iter_mut().filter(|each| each.0.cell == cell).for_each(|each| *each.1 = None);
        self.apply(member);
    }

    pub fn follow_roster(&mut self, me: CellId, member: &mut Member) {
        let roster = member.roster();
        let ended: Vec<_> =
            self.copies.extract_if(.., |backing, _| !roster.backings.contains(backing)).collect();
        let bequeathed = ended.into_iter().filter(|(backing, _)| roster.heirs.contains(&(backing.cell, me)));
        self.bequests.extend(bequeathed.filter_map(|(backing, copy)| Some((backing.cell, copy?))));
        for &backing in roster.backings.iter().filter(|backing| backing.backup == me) {
            self.copies.entry(backing).or_insert_with(|| Some(Replica::default()));
        }
        self.apply(member);
    }

    fn apply(&mut self, member: &mut Member) {
        for (backing, waiting) in &mut self.waiting {
            let Some(copy) = self.copies.get_mut(backing) else { continue };
            // An inheritance counts only once this cell knows of the death. It can then tell a new master of that, which
            // might otherwise take the dead cell for living, and its entities would be in two places.
            let is_known = |frame: &mut Backup, member: &Member| {
                frame
                    .close
                    .iter()
                    .flat_map(|close| &close.balance.estates)
                    .all(|&dead| member.roster().has_gone(dead))
            };
            while let Some(frame) = waiting.pop_front_if(|frame| is_known(frame, member)) {
                let number = frame.close.as_ref().map(|close| close.number);
                if let Some(Err(error)) = copy.as_mut().map(|copy| copy.apply(frame)) {
                    tracing::warn!("gave up the copy of cell {}: {error}", backing.cell);
                    *copy = None;
                }
                if let Some(number) = number {
                    member.send(Peer::Cell(backing.cell), &FromCell::Held(backing.term, number));
                }
            }
        }
        let version = member.roster().version;
        self.waiting.retain(|backing, frames| {
            !frames.is_empty() && (backing.term > version || self.copies.contains_key(backing))
        });
        let whole =
            self.copies.iter().filter(|(_, copy)| copy.as_ref().is_some_and(|copy| copy.tick().is_some()));
        member.set_holds(whole.map(|(&backing, _)| backing).collect());
    }
}
