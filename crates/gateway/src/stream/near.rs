//! A client's nearest hundred or so, which are looked at in every frame.
//!
//! Searching for them is put off for as long as nothing can have moved further than a margin. Meanwhile only the
//! entities within that margin of the edge of its range are measured, and those that are born or teleport.

use cellmesh_wire::stream::Handle;
use glam::DVec3;

use super::edge::Edge;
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
/// The edge is listed anew once this share of the margin is used, which is quicker than the search that would follow.
const RENEWAL: f64 = 0.85;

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
    /// The most of the margin that has been used.
    used: f64,
    /// Of use only while all is near.
    pub edge: Edge,
}

impl Default for Nearness {
    fn default() -> Self {
        Self {
            is_all: false,
            radius: f64::INFINITY,
            origin: Default::default(),
            margin: 0.0,
            beat: 0,
            used: 0.0,
            edge: Edge::default(),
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
    /// For each slot that was near, its handle plus one. All are zero between two calls.
    marks: Vec<u16>,
}

impl NearFinder {
    /// Brings the view's near set up to date, and dismisses those of it that are out of sight.
    pub fn look(&mut self, scene: Scene<'_>, view: &mut View, near: &mut Nearness) {
        self.strangers.clear();
        self.receded.clear();
        near.used = near
            .used
            .max((scene.table.drift - near.origin.1 + near.origin.0.distance(scene.eye.at)) / near.margin);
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
        let is_quiet = near.beat + 1 == table.beat && table.surprises.len() <= MAX_SURPRISES;
        let reach = sight.reach + near.margin;
        let is_beyond = |at: &DVec3| at.distance_squared(eye.at) > reach * reach;
        let is_elsewhere = |&(slot, from): &(Slot, DVec3)| {
            is_beyond(&from)
                && is_beyond(&table.briefs[slot as usize].at)
                && table.everywhere.binary_search(&slot).is_err()
        };
        near.margin > 0.0
            && near.used < 1.0
            && is_quiet
            && (!near.is_all || table.surprises.iter().all(is_elsewhere))
    }

    fn follow(&mut self, scene: Scene<'_>, view: &mut View, near: &mut Nearness) {
        let Scene { table, sight, eye } = scene;
        let squared = |slot: Slot| table.briefs[slot as usize].at.distance_squared(eye.at);
        if near.is_all && sight.reach.is_finite() {
            near.edge.follow(scene, near.used, |slot, is_inside| match is_inside {
                true => self.strangers.push(Found::new(squared(slot) as f32, slot)),
                false => view.find(slot).into_iter().for_each(|handle| view.dismiss(handle)),
            });
            if near.used > RENEWAL && view.len() <= ALL_NEAR {
                self.list_edge(scene, &mut near.edge);
                (near.origin, near.used) = ((eye.at, table.drift), 0.0);
            }
        }
        for &(slot, _) in table.surprises.iter().filter(|_| !near.is_all) {
            // What is world-wide is at a distance that is not a number, and so counts as near.
            if squared(slot) > near.radius * near.radius {
                if !scene.allows(slot) {
                    view.find(slot).into_iter().for_each(|handle| view.dismiss(handle));
                }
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
            if near.radius < sight.reach || sight.reach.is_infinite() {
                table.index.gather(eye.at, near.radius, &mut self.found);
            } else {
                self.list_edge(scene, &mut near.edge);
                self.found.retain(|found| scene.is_in_reach(found.slot()));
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
        (near.origin, near.used) = ((eye.at, table.drift), 0.0);
        near.margin = match (sight.is_open, near.is_all, keeps_all) {
            (true, true, _) => sight.reach * MARGINS.0,
            (true, _, false) => (near.radius * MARGINS.1).min(sight.reach - near.radius),
            _ => 0.0,
        };
        self.found.extend(table.everywhere.iter().take(EVERYWHERE).map(|&slot| Found::new(0.0, slot)));
        if !near.is_all {
            let own = eye.own.filter(|&own| self.found.iter().all(|each| each.slot() != own));
            self.found.extend(own.map(|own| Found::new(0.0, own)));
        }
    }

    /// Finds all in range and a margin beyond, and lists those at the edge.
    fn list_edge(&mut self, scene: Scene<'_>, edge: &mut Edge) {
        let margin = scene.sight.reach * MARGINS.0;
        self.found.clear();
        scene.table.index.gather(scene.eye.at, scene.sight.reach + margin, &mut self.found);
        edge.list(scene, &self.found, margin);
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
