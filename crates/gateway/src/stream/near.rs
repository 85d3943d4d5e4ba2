//! A client's nearest hundred or so, which are looked at in every frame.
//!
//! Searching for them is put off for as long as nothing can have moved further than a margin. Meanwhile only the
//! entities within that margin of the edge of its range are measured, and those that are born or teleport.

use cellmesh_wire::stream::Handle;
use glam::DVec3;

use super::index::Found;
use super::sight::Scene;
use super::table::{Beat, Slot};
use super::view::View;

/// The radius is set anew, to hold this many, when it holds more or fewer than the bounds.
pub(super) const NEAR: usize = 120;
const BOUNDS: (usize, usize) = (112, 136);
/// A view of no more than this many is all near.
const ALL_NEAR: usize = 192;
/// The most entities that are near because they are seen everywhere.
const EVERYWHERE: usize = 32;
/// The margin as a share of the radius, for a view that is all near and for one that is not.
const MARGINS: (f64, f64) = (0.1, 0.125);
/// With more births and teleports than this in a frame, it is quicker to search.
pub(super) const MAX_SURPRISES: usize = 64;
/// Marks an entity at the edge that is in range.
const INSIDE: Slot = 1 << 31;

/// What holds for one client since its last search.
#[derive(Debug)]
pub(super) struct Nearness {
    pub is_all: bool,
    radius: f64,
    /// Where the eye was, and how far the table had drifted.
    origin: (DVec3, f64),
    /// No more than zero if it must search again.
    pub margin: f64,
    beat: Beat,
    pub edge: Vec<Slot>,
}

impl Default for Nearness {
    fn default() -> Self {
        Self {
            is_all: false,
            radius: f64::INFINITY,
            origin: Default::default(),
            margin: 0.0,
            beat: 0,
            edge: Vec::new(),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct NearFinder {
    /// The near entities that have yet to enter, the nearest last.
    pub strangers: Vec<Found>,
    /// Those that have just stopped being near, and are still in view.
    pub receded: Vec<Handle>,
    found: Vec<Found>,
    edge: Vec<Slot>,
    /// For each slot that was near, its handle plus one. All are zero between two calls.
    marks: Vec<u16>,
}

impl NearFinder {
    /// Brings the view's near set up to date, and dismisses those of it that are out of sight.
    pub fn look(&mut self, scene: Scene<'_>, view: &mut View, near: &mut Nearness) {
        self.strangers.clear();
        self.receded.clear();
        if self.still_holds(scene, near) {
            self.follow(scene, view, near);
        } else {
            self.search(scene, near);
            self.match_found(scene, view, near.is_all);
        }
        near.beat = scene.table.beat;
        self.strangers.sort_unstable_by(|a, b| b.cmp(a));
    }

    fn still_holds(&self, Scene { table, sight, eye }: Scene<'_>, near: &Nearness) -> bool {
        let left = near.margin - (table.drift - near.origin.1);
        let is_quiet = near.beat + 1 == table.beat && table.surprises.len() <= MAX_SURPRISES;
        let reach = sight.reach + near.margin;
        let is_beyond = |at: &DVec3| at.distance_squared(eye.at) > reach * reach;
        let is_elsewhere = |&(slot, from): &(Slot, DVec3)| {
            is_beyond(&from)
                && is_beyond(&table.briefs[slot as usize].at)
                && table.everywhere.binary_search(&slot).is_err()
        };
        left > 0.0
            && near.origin.0.distance_squared(eye.at) < left * left
            && is_quiet
            && (!near.is_all || table.surprises.iter().all(is_elsewhere))
    }

    fn follow(&mut self, Scene { table, sight, eye }: Scene<'_>, view: &mut View, near: &mut Nearness) {
        let squared = |slot: Slot| table.briefs[slot as usize].at.distance_squared(eye.at);
        for each in &mut near.edge {
            let slot = *each & !INSIDE;
            if (squared(slot) <= sight.reach * sight.reach) == (*each & INSIDE != 0) {
                continue;
            }
            *each ^= INSIDE;
            match *each & INSIDE {
                0 => view.find(slot).into_iter().for_each(|handle| view.dismiss(handle)),
                _ => self.strangers.push(Found::new(squared(slot) as f32, slot)),
            }
        }
        for &(slot, _) in table.surprises.iter().filter(|_| !near.is_all) {
            // What is world-wide is at a distance that is not a number, and so counts as near.
            if squared(slot) > near.radius * near.radius {
                continue;
            }
            match view.find(slot) {
                Some(handle) => view.near.add_if(handle, true),
                None => self.strangers.push(Found::new(squared(slot) as f32, slot)),
            }
        }
    }

    fn search(&mut self, scene: Scene<'_>, near: &mut Nearness) {
        let Scene { table, sight, eye } = scene;
        let mut growth = 1.08;
        let has_all = loop {
            self.found.clear();
            near.edge.clear();
            if near.radius < sight.reach || sight.reach.is_infinite() {
                table.index.gather(eye.at, near.radius, &mut self.found);
            } else {
                self.gather_with_edge(scene, &mut near.edge);
            }
            let has_all = near.radius >= sight.reach
                || self.found.len() == table.index.len() && sight.reach.is_infinite();
            if has_all || self.found.len() >= BOUNDS.0 {
                break has_all;
            }
            near.radius = if growth < 8.0 { near.radius * growth } else { f64::INFINITY };
            growth *= growth;
        };
        let keeps_all = has_all && self.found.len() <= ALL_NEAR;
        near.is_all = keeps_all && table.everywhere.len() <= EVERYWHERE;
        if keeps_all {
            near.radius = f64::INFINITY;
        } else if self.found.len() > BOUNDS.1 {
            near.radius = f64::from(self.found.select_nth_unstable(NEAR).1.squared()).sqrt();
            self.found.truncate(NEAR);
        }
        near.origin = (eye.at, table.drift);
        near.margin = match (sight.is_open, near.is_all, keeps_all) {
            (true, true, _) => sight.reach * MARGINS.0,
            (true, _, false) => (near.radius * MARGINS.1).min(sight.reach - near.radius),
            _ => 0.0,
        };
        self.found.extend(table.everywhere.iter().take(EVERYWHERE).map(|&slot| Found::new(0.0, slot)));
        if !near.is_all {
            near.edge.clear();
            let own = eye.own.filter(|&own| self.found.iter().all(|each| each.slot() != own));
            self.found.extend(own.map(|own| Found::new(0.0, own)));
        }
    }

    /// Finds all in range, and lists those within the margin of its edge.
    fn gather_with_edge(&mut self, Scene { table, sight, eye }: Scene<'_>, edge: &mut Vec<Slot>) {
        // A little more than the margin, as the distances that are found have been rounded.
        let (outer, inner) = (sight.reach * (1.001 + MARGINS.0), sight.reach * (0.999 - MARGINS.0));
        table.index.gather(eye.at, outer, &mut self.found);
        let (mut kept, mut listed, inner) = (0, 0, (inner * inner) as f32);
        self.edge.resize(self.found.len(), 0);
        for place in 0..self.found.len() {
            let found = self.found[place];
            let is_inside =
                table.briefs[found.slot() as usize].at.distance_squared(eye.at) <= sight.reach * sight.reach;
            (self.found[kept], self.edge[listed]) = (found, found.slot() | (INSIDE * Slot::from(is_inside)));
            (kept, listed) = (kept + usize::from(is_inside), listed + usize::from(found.squared() >= inner));
        }
        self.found.truncate(kept);
        edge.extend_from_slice(&self.edge[..if kept <= ALL_NEAR { listed } else { 0 }]);
    }

    /// Finds the handles of the near entities. Most were near before, and are found without hashing.
    fn match_found(&mut self, scene: Scene<'_>, view: &mut View, is_all: bool) {
        self.marks.resize(scene.table.tracks.len(), 0);
        view.near.list(&mut self.receded);
        for &handle in &self.receded {
            self.marks[view.known[usize::from(handle)].slot() as usize] = handle + 1;
        }
        for &found in &self.found {
            let slot = found.slot();
            if (scene.sight.is_open || scene.allows(slot))
                && std::mem::take(&mut self.marks[slot as usize]) == 0
            {
                match view.find(slot) {
                    Some(handle) => view.near.add_if(handle, true),
                    None => self.strangers.push(found),
                }
            }
        }
        self.receded.retain(|&handle| {
            let slot = view.known[usize::from(handle)].slot();
            if std::mem::take(&mut self.marks[slot as usize]) == 0 {
                return false;
            }
            view.near.remove(handle);
            let stays = !is_all && (!scene.sight.can_hide() || scene.allows(slot));
            if !stays {
                view.dismiss(handle);
            }
            stays
        });
    }
}
