//! When more is due than fits, the least urgent waits, and grows more urgent.

use cellmesh_wire::stream::{HISTORY, Handle};

use super::choose::Choice;
use super::handles::Handles;
use super::known::{Known, Stage};
use super::pack::LIST_HEAD_BITS;
use super::sight::Scene;
use super::table::Table;
use super::view::late_since;
use super::viewer::Viewer;

/// How many times as urgent an entity is for being among the nearest.
const NEAR_URGENCY: f32 = 16.0;
/// Nothing counts as nearer than this share of the mean distance, or what is further could starve.
const NEAREST_SHARE: f32 = 1.0 / 16.0;
/// How many steps wrong the picture counts as if it lacks the entity, or is too old to judge.
const UNKNOWN_ERROR: f64 = 256.0;

#[derive(Debug, Default)]
pub(super) struct Fitter {
    dropped: Handles,
    /// Each pick's urgency, handle and bits.
    ranked: Vec<(f32, Handle, u32)>,
}

/// From 1, it grows by one each time that the error of the picture that the client has acknowledged is four times as many steps.
fn wrongness(table: &Table, known: Known) -> f32 {
    let error = table.track(known.slot()).and_then(|(track, layout)| {
        let back = track.revision.wrapping_sub(known.acknowledged);
        let is_kept = known.stage() == Stage::Shown && usize::from(back) < HISTORY;
        is_kept.then(|| track.error_of(layout, track.state(layout, back)))
    });
    1.0 + (error.unwrap_or(UNKNOWN_ERROR) as u32).max(1).ilog2() as f32 / 2.0
}

impl Fitter {
    /// Defers picks until the rest take no more than `room` bits.
    pub fn fit(&mut self, scene: Scene<'_>, viewer: &Viewer, choice: &mut Choice, room: usize) {
        let needed = |choice: &Choice| choice.entering.listed_bits() + choice.changing.listed_bits();
        self.rank(scene, viewer, choice);
        // One that cannot fit even alone must not take all the rest with it.
        self.ranked
            .iter_mut()
            .filter(|each| each.2 as usize + 2 * LIST_HEAD_BITS > room)
            .for_each(|each| each.0 = 0.0);
        self.dropped.reset(viewer.view.known.len());
        let mut rest = &mut self.ranked[..];
        while needed(choice) > room && !rest.is_empty() {
            // Mostly there is little too much, and only the few least urgent need a closer look.
            let mut excess = needed(choice) - room;
            let count = (2 * rest.len() * excess / needed(choice) + 8).min(rest.len());
            let by_urgency =
                |a: &(f32, Handle, u32), b: &(f32, Handle, u32)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
            rest.select_nth_unstable_by(count - 1, by_urgency);
            let (least, mut taken) = (&mut rest[..count], 0);
            least
                .iter_mut()
                .for_each(|each| each.0 *= wrongness(scene.table, viewer.view.known[usize::from(each.1)]));
            least.sort_unstable_by(by_urgency);
            while excess > 0 && taken < count {
                self.dropped.add_if(least[taken].1, true);
                choice.deferred.push(least[taken].1);
                (excess, taken) = (excess.saturating_sub(least[taken].2 as usize + 1), taken + 1);
            }
            for picks in [&mut choice.entering, &mut choice.changing] {
                picks.retain(|handle| !self.dropped.contains(handle));
            }
            rest = &mut rest[taken..];
        }
    }

    fn rank(&mut self, scene: Scene<'_>, Viewer { view, .. }: &Viewer, choice: &Choice) {
        let distance =
            |handle: Handle| scene.appraise(view.known[usize::from(handle)].slot()).squared().sqrt();

        self.ranked.clear();
        for picks in [&choice.entering, &choice.changing] {
            let picks = picks.list.iter().zip(&picks.entries);
            self.ranked.extend(
                picks.map(|(&(handle, _), entry)| (distance(handle).min(1e30), handle, entry.count.into())),
            );
        }
        let mean = self.ranked.iter().map(|each| each.0).sum::<f32>() / self.ranked.len().max(1) as f32;
        let nearest = (mean * NEAREST_SHARE).max(f32::EPSILON);
        for (urgency, handle, _) in &mut self.ranked {
            let frames =
                (1 + scene.table.beat - late_since(&view.late, *handle).unwrap_or(scene.table.beat)) as f32;
            let nearness = if view.near.contains(*handle) { NEAR_URGENCY } else { 1.0 };
            *urgency = frames * frames * nearness / urgency.max(nearest);
        }
    }
}
