//! Finding what a client may see, and ranking it.
//!
//! Its nearest hundred or so are found in every frame. All the rest are surveyed the less often the more they are,
//! so that a frame costs the same in any crowd.

use cellmesh_wire::stream::Handle;

use super::index::Found;
use super::sight::{Eye, Sight};
use super::table::{Beat, Slot, Table};
use super::view::View;

/// The near radius is set anew, to hold this many, when it holds more or fewer than the bounds.
pub(super) const NEAR: usize = 118;
const NEAR_BOUNDS: (usize, usize) = (104, 132);
/// A view of no more than this many is all near.
const ALL_NEAR: usize = 192;
/// The most entities that are near because they are seen everywhere.
const NEAR_EVERYWHERE: usize = 32;
/// The most newcomers to the table that each client looks at in a frame. More are found by the next survey.
const MAX_ARRIVALS: usize = 64;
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
#[derive(Debug)]
pub(super) struct Ranks {
    pub near: Vec<(Slot, Handle)>,
    pub is_all_near: bool,
    pub tiers: [Vec<Handle>; TIERS],
    /// Those that have yet to enter, the nearest last. One may be listed twice, or be gone.
    pub strangers: Vec<Found>,
    has_more_strangers: bool,
    near_radius: f64,
    next_survey: Beat,
}

impl Default for Ranks {
    fn default() -> Self {
        let (near, tiers, strangers) = Default::default();
        let near_radius = f64::INFINITY;
        Self { near, is_all_near: false, tiers, strangers, has_more_strangers: false, near_radius, next_survey: 0 }
    }
}

/// What one client is looked at with.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub table: &'a Table,
    pub sight: &'a Sight,
    pub eye: &'a Eye,
}

impl Scene<'_> {
    #[inline]
    pub fn allows(&self, slot: Slot) -> bool {
        self.sight.allows(self.eye, self.table, slot)
    }

    #[inline]
    pub fn appraise(&self, slot: Slot) -> Found {
        Found::new(self.sight.remoteness(self.eye, &self.table.briefs[slot as usize]), slot)
    }
}

#[derive(Debug, Default)]
pub(super) struct Surveyor {
    /// The near entities that have yet to enter, the nearest last.
    pub near_strangers: Vec<Found>,
    found: Vec<Found>,
    were_near: Vec<(Slot, Handle)>,
    /// A note for each slot. All are zero between two calls.
    marks: Vec<u16>,
    surveys: u32,
}

impl Surveyor {
    /// Brings a client's ranks up to date, and dismisses what it is found no longer to see.
    pub fn look(&mut self, scene: Scene<'_>, view: &mut View, ranks: &mut Ranks) {
        let table = scene.table;
        self.marks.resize(table.tracks.len(), 0);
        self.gather_near(scene, ranks);
        self.match_near(scene, view, ranks);
        if ranks.is_all_near && view.len() == ranks.near.len() {
            ranks.strangers.clear();
            ranks.next_survey = 0;
        } else if ranks.next_survey <= table.beat || ranks.has_more_strangers && ranks.strangers.is_empty() {
            self.survey(scene, view, ranks);
        } else if (1..=MAX_ARRIVALS).contains(&table.arrivals.len()) && view.len() < MAX_VIEW {
            let arrivals = table.arrivals.iter().filter(|&&slot| scene.allows(slot));
            ranks.strangers.extend(arrivals.map(|&slot| scene.appraise(slot)));
            keep_nearest(&mut ranks.strangers);
        }
    }

    fn gather_near(&mut self, Scene { table, sight, eye }: Scene<'_>, ranks: &mut Ranks) {
        let mut growth = 1.1;
        let has_all = loop {
            self.found.clear();
            table.index.gather(eye.at, ranks.near_radius.min(sight.reach), &mut self.found);
            let has_all = ranks.near_radius >= sight.reach || self.found.len() == table.index.len();
            if has_all || self.found.len() >= NEAR_BOUNDS.0 {
                break has_all;
            }
            ranks.near_radius = if growth < 8.0 { ranks.near_radius * growth } else { f64::INFINITY };
            growth *= growth;
        };
        let keeps_all = has_all && self.found.len() <= ALL_NEAR;
        if keeps_all {
            ranks.near_radius = f64::INFINITY;
        } else if self.found.len() > NEAR_BOUNDS.1 {
            ranks.near_radius = f64::from(self.found.select_nth_unstable(NEAR).1.squared()).sqrt();
            self.found.truncate(NEAR);
        }
        ranks.is_all_near = keeps_all && table.everywhere.len() <= NEAR_EVERYWHERE;
        self.found.extend(table.everywhere.iter().take(NEAR_EVERYWHERE).map(|&slot| Found::new(0.0, slot)));
        if let Some(own) = eye.own.filter(|&own| !ranks.is_all_near && self.found.iter().all(|each| each.slot() != own)) {
            self.found.push(Found::new(0.0, own));
        }
    }

    /// Finds the handles of the near entities. Most were near before, and are found without hashing.
    fn match_near(&mut self, scene: Scene<'_>, view: &mut View, ranks: &mut Ranks) {
        ranks.near.clone_into(&mut self.were_near);
        ranks.near.clear();
        self.near_strangers.clear();
        self.were_near.retain(|&(_, handle)| view.known[usize::from(handle)].is_held());
        self.were_near.iter().for_each(|&(slot, handle)| self.marks[slot as usize] = handle + 1);
        for &found in self.found.iter().filter(|found| scene.sight.is_open || scene.allows(found.slot())) {
            let slot = found.slot();
            match std::mem::take(&mut self.marks[slot as usize]).checked_sub(1).or_else(|| view.find(slot)) {
                Some(handle) => ranks.near.push((slot, handle)),
                None => self.near_strangers.push(found),
            }
        }
        self.near_strangers.sort_unstable_by(|a, b| b.cmp(a));
        for &(slot, handle) in &self.were_near {
            if std::mem::take(&mut self.marks[slot as usize]) == 0 {
                continue;
            }
            if ranks.is_all_near || scene.sight.can_hide() && !scene.allows(slot) {
                view.dismiss(handle);
            } else if ranks.tiers[0].len() < 2 * NEAR {
                ranks.tiers[0].push(handle);
            }
        }
    }

    fn survey(&mut self, scene: Scene<'_>, view: &mut View, ranks: &mut Ranks) {
        let Scene { table, sight, eye } = scene;
        self.found.clear();
        table.index.gather(eye.at, sight.reach, &mut self.found);
        self.found.extend(table.everywhere.iter().map(|&slot| Found::new(0.0, slot)));
        // Lives differ, so that clients who joined together do not all survey in one frame.
        self.surveys = self.surveys.wrapping_add(1);
        let life = 1 + self.found.len() as u32 / if sight.is_open { 64 } else { 256 };
        ranks.next_survey = table.beat + life - self.surveys % (1 + life / 4);

        if !sight.is_open {
            self.found.retain(|found| scene.allows(found.slot()));
        }
        if self.found.len() > MAX_VIEW {
            self.found.select_nth_unstable(MAX_VIEW);
            self.found.truncate(MAX_VIEW);
        }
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
        // What is near is in the view, and needs no tier.
        ranks.near.iter().for_each(|&(slot, _)| self.marks[slot as usize] = u16::MAX);

        ranks.tiers.iter_mut().for_each(Vec::clear);
        for handle in 0..view.known.len() {
            let known = view.known[handle];
            match known.is_held().then(|| std::mem::take(&mut self.marks[known.slot() as usize])) {
                None | Some(u16::MAX) => {}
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
            ranks.strangers.shrink_to(MAX_ARRIVALS);
        }
    }
}

fn keep_nearest(strangers: &mut Vec<Found>) {
    if strangers.len() > MAX_STRANGERS {
        strangers.select_nth_unstable(MAX_STRANGERS);
        strangers.truncate(MAX_STRANGERS);
    }
    strangers.sort_unstable_by(|a, b| b.cmp(a));
}
