//! One entity in one client's view.

use cellmesh_wire::stream::HISTORY;

use super::table::Slot;
use super::track::Revision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The client is known to have it.
    Shown,
    /// It is sent whole until that is known.
    Entering,
    /// It is on its way as a message, and no update may name it.
    Large,
    /// Likewise, and it has gone out of view meanwhile.
    LargeLeaving,
    /// The handle is free once the client is known to have dropped it.
    Leaving,
    Free,
}

/// There are clients times entities of these, so it is packed into 8 bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Known {
    /// The slot, above a byte of standing.
    word: u32,
    /// The newest revision that is with the client or on its way.
    pub sent: Revision,
    /// The newest that has arrived.
    pub acknowledged: Revision,
}

const GAP_BITS: u32 = HISTORY.ilog2();

impl Known {
    /// One that is being sent.
    pub fn entering(slot: Slot, revision: Revision) -> Self {
        let mut known = Self { word: slot << 8, sent: revision, acknowledged: 0 };
        known.set_stage(Stage::Entering);
        known
    }

    /// One that is shown, and of which the client has the revision before the acknowledged one too.
    #[inline]
    pub fn in_step(slot: Slot, sent: Revision, acknowledged: Revision) -> Self {
        Self { word: slot << 8 | 1, sent, acknowledged }
    }

    #[inline]
    pub fn slot(self) -> Slot {
        self.word >> 8
    }

    /// The stage above the gap, which is the revisions between the last two that have arrived; 0 if there is only
    /// one, or they are too far apart. So for one that is shown, it is the gap.
    #[inline]
    pub fn standing(self) -> u8 {
        self.word as u8
    }

    #[inline]
    fn set_standing(&mut self, standing: u8) {
        self.word = self.word & !0xff | u32::from(standing);
    }

    #[inline]
    pub fn stage(self) -> Stage {
        match self.standing() >> GAP_BITS {
            0 => Stage::Shown,
            1 => Stage::Entering,
            2 => Stage::Large,
            3 => Stage::LargeLeaving,
            4 => Stage::Leaving,
            _ => Stage::Free,
        }
    }

    #[inline]
    pub fn is_shown(self) -> bool {
        self.standing() >> GAP_BITS == Stage::Shown as u8
    }

    /// Whether it is in the view.
    #[inline]
    pub fn is_held(self) -> bool {
        self.standing() >> GAP_BITS <= Stage::Large as u8
    }

    /// Also forgets the gap.
    #[inline]
    pub fn set_stage(&mut self, stage: Stage) {
        self.set_standing((stage as u8) << GAP_BITS);
    }

    /// What was last sent has not gone after all, or has not arrived.
    #[inline]
    pub fn unsend(&mut self) {
        self.sent = if self.is_shown() { self.acknowledged } else { self.sent.wrapping_sub(1) };
    }

    /// A revision has arrived.
    #[inline]
    pub fn acknowledge(&mut self, revision: Revision) {
        let gap = revision.wrapping_sub(self.acknowledged);
        if self.is_shown() && (1..HISTORY as Revision).contains(&gap) {
            self.set_standing(gap as u8);
        } else if self.is_shown() && gap != 0 || self.stage() == Stage::Entering {
            self.set_stage(Stage::Shown);
        } else {
            return;
        }
        self.acknowledged = revision;
    }
}
