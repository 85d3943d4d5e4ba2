//! The neighbour search that a game must bring, as replicon has none: a uniform grid, rebuilt every period.

use bevy::math::DVec2;

use crate::Workload;

/// Cells of half the range fit the circle more closely than cells of the whole range.
const CELLS_PER_RANGE: usize = 2;

/// A player that enters or leaves a view.
pub struct Crossing {
    pub viewer: usize,
    pub player: usize,
    pub enters: bool,
}

pub struct Search {
    range_m: f64,
    cells_per_side: usize,
    /// Where each cell begins in `sorted`. The cells of a row are adjacent there.
    starts: Vec<usize>,
    sorted: Vec<(DVec2, usize)>,
    views: Vec<Vec<usize>>,
    found: Vec<usize>,
    /// All false between viewers.
    was_seen: Vec<bool>,
    pub crossings: Vec<Crossing>,
}

impl Search {
    pub fn new(players: usize, workload: &Workload) -> Self {
        let cells_per_side = (workload.side_m / workload.range_m * CELLS_PER_RANGE as f64) as usize + 1;
        Self {
            range_m: workload.range_m,
            cells_per_side,
            starts: vec![0; cells_per_side * cells_per_side + 1],
            sorted: vec![(DVec2::ZERO, 0); players],
            views: vec![Vec::new(); players],
            found: vec![0; players],
            was_seen: vec![false; players],
            crossings: Vec::new(),
        }
    }

    /// Replaces `crossings`, and returns the players in view, summed over the viewers.
    pub fn update(&mut self, places_m: &[DVec2]) -> usize {
        self.sort(places_m);
        self.crossings.clear();
        let mut visible = 0;
        for (viewer, &place_m) in places_m.iter().enumerate() {
            let count = self.find(place_m);
            self.compare(viewer, count);
            visible += count;
        }
        visible
    }

    fn line(&self, metres: f64) -> usize {
        (metres / self.range_m * CELLS_PER_RANGE as f64) as usize
    }

    fn cell(&self, place_m: DVec2) -> usize {
        self.line(place_m.y) * self.cells_per_side + self.line(place_m.x)
    }

    fn sort(&mut self, places_m: &[DVec2]) {
        self.starts.fill(0);
        for &place_m in places_m {
            let cell = self.cell(place_m);
            self.starts[cell] += 1;
        }
        for cell in 1..self.starts.len() {
            self.starts[cell] += self.starts[cell - 1];
        }
        for (player, &place_m) in places_m.iter().enumerate() {
            let cell = self.cell(place_m);
            self.starts[cell] -= 1;
            self.sorted[self.starts[cell]] = (place_m, player);
        }
    }

    fn find(&mut self, eye_m: DVec2) -> usize {
        let [(left, right), (top, bottom)] = [eye_m.x, eye_m.y].map(|metres| {
            let line = self.line(metres);
            (line.saturating_sub(CELLS_PER_RANGE), (line + CELLS_PER_RANGE).min(self.cells_per_side - 1))
        });
        let mut count = 0;
        for row in top..=bottom {
            let starts = &self.starts[row * self.cells_per_side..];
            for &(place_m, player) in &self.sorted[starts[left]..starts[right + 1]] {
                // No branch, as about half of the candidates are in range.
                self.found[count] = player;
                count += usize::from(eye_m.distance_squared(place_m) <= self.range_m * self.range_m);
            }
        }
        count
    }

    fn compare(&mut self, viewer: usize, count: usize) {
        let (view, found) = (&mut self.views[viewer], &self.found[..count]);
        for &player in view.iter() {
            self.was_seen[player] = true;
        }
        for &player in found {
            if !std::mem::take(&mut self.was_seen[player]) {
                self.crossings.push(Crossing { viewer, player, enters: true });
            }
        }
        for &player in view.iter() {
            if std::mem::take(&mut self.was_seen[player]) {
                self.crossings.push(Crossing { viewer, player, enters: false });
            }
        }
        found.clone_into(view);
    }
}
