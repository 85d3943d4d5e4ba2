//! Ranking all that a client may see. That is done the less often the more there is, so that a frame costs the same
//! in any crowd.

use cellmesh_wire::stream::Handle;

use super::index::Found;
use super::near::{MAX_SURPRISES, NEAR, NearFinder, Nearness};
use super::sight::Scene;
use super::table::Beat;
use super::view::View;

/// The most entities in a view: the nearest. The other handles are for those that are leaving.
const MAX_VIEW: usize = 60_000;
/// The most that wait to enter. When they have, the view is surveyed again.
const MAX_STRANGERS: usize = 1024;
/// The tiers beyond the near one that are listed. Each holds as many as all before it.
pub(super) const TIERS: usize = 5;
/// A ring is the exponent and the top bits of a squared distance: each is about 9% wider than the last.
const RING_SHIFT: u32 = 21;
const RINGS: usize = 1 << (31 - RING_SHIFT);

/// One client's ranking.
#[derive(Debug, Default)]
pub(super) struct Ranks {
    pub near: Nearness,
    /// Those that have yet to enter, the nearest last. One may be listed twice, or be gone.
    pub strangers: Vec<Found>,
    has_more_strangers: bool,
    /// 0 while all that is held is near.
    next_survey: Beat,
    pub tiers: [Vec<Handle>; TIERS],
}

#[derive(Debug, Default)]
pub(super) struct Surveyor {
    pub near: NearFinder,
    found: Vec<Found>,
    /// For each slot that has been found, its ring plus one. All are zero between two calls.
    marks: Vec<u16>,
    surveys: u32,
}

impl Surveyor {
    /// Brings a client's ranks up to date, and dismisses what it is found no longer to see.
    pub fn look(&mut self, scene: Scene<'_>, view: &mut View, ranks: &mut Ranks) {
        let table = scene.table;
        self.near.look(scene, view, &mut ranks.near);
        if ranks.near.is_all {
            if ranks.next_survey != 0 {
                for handle in 0..view.known.len() as Handle {
                    if !view.near.contains(handle) {
                        view.dismiss(handle);
                    }
                }
                (ranks.next_survey, ranks.strangers) = (0, Vec::new());
            }
        } else if ranks.next_survey <= table.beat || ranks.has_more_strangers && ranks.strangers.is_empty() {
            self.survey(scene, view, ranks);
        } else {
            let room = (2 * NEAR).saturating_sub(ranks.tiers[0].len());
            ranks.tiers[0].extend(self.near.receded.iter().take(room));
            // With many newcomers, it is quicker to leave them to the next survey.
            if table.arrivals.len() > MAX_SURPRISES {
                ranks.next_survey = ranks.next_survey.min(table.beat + life_of(scene, view.len(), false));
            } else if !table.arrivals.is_empty() && view.len() < MAX_VIEW {
                let arrivals = table.arrivals.iter().filter(|&&slot| scene.allows(slot));
                ranks.strangers.extend(arrivals.map(|&slot| scene.appraise(slot)));
                keep_nearest(&mut ranks.strangers);
            }
        }
    }

    fn survey(&mut self, scene: Scene<'_>, view: &mut View, ranks: &mut Ranks) {
        let Scene { table, sight, eye } = scene;
        self.marks.resize(table.tracks.len(), 0);
        self.found.clear();
        table.index.gather(eye.at, sight.reach, &mut self.found);
        self.found.extend(table.everywhere.iter().map(|&slot| Found::new(0.0, slot)));
        // Lives differ, so that clients who joined together do not all survey in one frame.
        self.surveys = self.surveys.wrapping_add(1);
        let life = life_of(scene, self.found.len(), !sight.can_hide());
        ranks.next_survey = table.beat + life - self.surveys % (1 + life / 4);

        if !sight.is_open {
            self.found.retain(|found| scene.allows(found.slot()));
        }
        if self.found.len() > MAX_VIEW {
            self.found.select_nth_unstable(MAX_VIEW);
            self.found.truncate(MAX_VIEW);
        }
        view.reserve(self.found.len());
        let mut rings = [0u16; RINGS];
        for found in &mut self.found {
            *found = scene.appraise(found.slot());
            let ring = (found.squared().to_bits() >> RING_SHIFT) as usize % RINGS;
            (rings[ring], self.marks[found.slot() as usize]) = (rings[ring] + 1, ring as u16 + 1);
        }
        // A ring's count becomes its tier: that of the entity in its middle.
        rings.iter_mut().fold(0, |nearer, ring| {
            let count = usize::from(*ring);
            *ring = ((nearer + count / 2) / NEAR).max(1).ilog2() as u16;
            nearer + count
        });

        ranks.tiers.iter_mut().for_each(Vec::clear);
        for handle in 0..view.known.len() {
            let known = view.known[handle];
            match known.is_held().then(|| std::mem::take(&mut self.marks[known.slot() as usize])) {
                None => {}
                // What is near needs no tier.
                Some(1..) if view.near.contains(handle as Handle) => {}
                Some(0) => view.dismiss(handle as Handle),
                Some(ring) => {
                    let tier = ranks.tiers.get_mut(usize::from(rings[usize::from(ring - 1)]));
                    tier.into_iter().for_each(|tier| tier.push(handle as Handle));
                }
            }
        }
        self.found.retain(|found| std::mem::take(&mut self.marks[found.slot() as usize]) != 0);
        ranks.has_more_strangers = self.found.len() > MAX_STRANGERS;
        keep_nearest(&mut self.found);
        self.found.clone_into(&mut ranks.strangers);
        if ranks.strangers.is_empty() {
            ranks.strangers.shrink_to(MAX_SURPRISES);
        }
    }
}

/// For how many frames a survey of so many holds. One that `only_ranks`, and can find nothing new, holds longer.
fn life_of(scene: Scene<'_>, count: usize, only_ranks: bool) -> Beat {
    let life = 1 + count as Beat / if scene.sight.is_open { 64 } else { 256 };
    if only_ranks { life.max((3 * life).min(90)) } else { life }
}

fn keep_nearest(strangers: &mut Vec<Found>) {
    if strangers.len() > MAX_STRANGERS {
        strangers.select_nth_unstable(MAX_STRANGERS);
        strangers.truncate(MAX_STRANGERS);
    }
    strangers.sort_unstable_by(|a, b| b.cmp(a));
}
