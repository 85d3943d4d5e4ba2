//! Levels load by weights alone: an overloaded cell draws its borders in until enough has left it.

use super::crowd::{Crowd, NOTICEABLE_LOAD_US};
use super::diagram::Diagram;
use super::geometry::Bounds;

/// How far above the mean a running cell may be, besides one entity.
const TOLERANCE: f64 = 0.13;
/// Chance alone varies a cell of n entities by √n. Below this many times that, a correction is soon undone.
const TOLERANCE_DEVIATIONS: f64 = 1.3;
/// The part of the tolerated excess that a cell keeps when it sheds. Shedding more costs handovers that
/// chance would have made needless; shedding less means a new map at every step.
const EXCESS_KEPT: f64 = 0.7;
/// A running cell with no more entities than this is left alone, unless they are heavy.
const HANDFUL: f64 = 4.5;
/// How far above the mean a cell of a fresh layout may be, besides one entity.
const LAYOUT_TOLERANCE: f64 = 0.005;
/// Bounds one auction, in passes over the crowd. The next step carries on from where it stops.
const MAX_PASSES: usize = 6;
/// What a small crowd may spend all the same, in spots visited.
const MIN_VISITS_PER_CELL: usize = 1_024;

/// The loads between which a cell is left alone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    /// A cell above this sheds load...
    pub limit: f64,
    /// ...until it is at or below this.
    pub target: f64,
}

impl Band {
    /// For a running world, where each entity moved is a handover.
    pub fn running(crowd: &Crowd, cells: usize) -> Self {
        let (mean, grain) = (crowd.total / cells as f64, crowd.grain());
        let excess = (TOLERANCE * mean + grain)
            .max(TOLERANCE_DEVIATIONS * (mean * grain).sqrt())
            .max((HANDFUL * grain).min(NOTICEABLE_LOAD_US) - mean);
        Self { limit: mean + excess, target: mean + (EXCESS_KEPT * excess).max(grain) }
    }

    /// For a fresh layout, where moving is free.
    pub fn tight(crowd: &Crowd, cells: usize) -> Self {
        let (mean, grain) = (crowd.total / cells as f64, crowd.grain());
        Self { limit: mean + LAYOUT_TOLERANCE * mean + grain, target: mean + grain }
    }

    /// How bad a map is. Squares make one large overload worse than several small ones.
    pub fn strain(self, diagram: &Diagram) -> f64 {
        diagram.loads.iter().map(|load| (load - self.target).max(0.0)).map(|excess| excess * excess).sum()
    }
}

/// Lets the busiest cell shed load, again and again, until none is above the limit.
pub(super) fn level(diagram: &mut Diagram, band: Band) {
    let cells = diagram.masts.len();
    let mut visits_left = (MAX_PASSES * diagram.crowd.spots.len()).max(MIN_VISITS_PER_CELL * cells);
    let mut stuck = vec![false; cells];
    while visits_left > 0 {
        let loads = &diagram.loads;
        let overloaded = (0..cells).filter(|&index| loads[index] > band.limit && !stuck[index]);
        let Some(busiest) = overloaded.max_by(|&a, &b| loads[a].total_cmp(&loads[b])) else { return };
        visits_left = visits_left.saturating_sub(diagram.members[busiest].len() + cells);
        stuck[busiest] = !shed(diagram, busiest, band.target);
    }
}

/// Lowers one weight by just enough to bring its cell to `target`. False if no border would help.
fn shed(diagram: &mut Diagram, index: usize, target: f64) -> bool {
    let (mast, members) = (diagram.masts[index], &diagram.members[index]);
    let rivals = diagram.contenders(Bounds::of(members.iter().map(|spot| spot.at)), Some(index));
    // For each spot: the fall in weight at which it leaves, and for whom.
    let mut exits: Vec<_> = members
        .iter()
        .filter_map(|&spot| {
            let (rival, power) = diagram.nearest(&rivals, spot.at)?;
            Some((power - mast.power(spot.at), rival, spot))
        })
        .collect();
    exits.sort_by(|a, b| a.0.total_cmp(&b.0));

    let (mut load, mut choice) = (diagram.loads[index], None);
    for (last, pair) in exits.windows(2).enumerate() {
        load -= pair[0].2.load;
        // Spots in a row along the border can only leave together.
        let fall = pair[0].0.midpoint(pair[1].0);
        if pair[0].0 < fall && fall < pair[1].0 {
            choice = Some((last + 1, fall, load));
            if load <= target {
                break;
            }
        }
    }
    let Some((leaving, fall, load)) = choice else { return false };

    diagram.masts[index].weight -= fall;
    diagram.loads[index] = load;
    diagram.members[index] = exits[leaving..].iter().map(|exit| exit.2).collect();
    for &(_, rival, spot) in &exits[..leaving] {
        diagram.members[rival].push(spot);
        diagram.loads[rival] += spot.load;
    }
    true
}
