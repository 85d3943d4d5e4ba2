//! Which cells serve which grape.
//!
//! Every grape first gets its least cells. One that has no least and less than a cell's fair load is a *lodger*: it
//! has a single mast, on a cell that others may use too. Each further cell goes where it lowers the sum of the cells'
//! squared loads most: to a grape, or to the lodgers together.

use cellmesh_wire::CellId;
use cellmesh_wire::schema::Grape;

/// A lodger stays on its cell unless another has less load by this part of a fair one.
const LODGER_SLACK: f64 = 0.25;

/// For each grape, the cells that have its masts.
pub(super) type Allotment = Vec<Vec<CellId>>;

/// The grapes, the load in each, and the cells that there are for them.
#[derive(Clone, Copy)]
pub(super) struct Demand<'a> {
    pub grapes: &'a [Grape],
    pub loads: &'a [f64],
    /// In order.
    pub cells: &'a [CellId],
}

/// A cell that lodgers may use.
struct Landlord {
    cell: CellId,
    load: f64,
    masts: usize,
}

impl Demand<'_> {
    fn least(&self, grape: usize) -> usize {
        self.grapes[grape].least as usize
    }

    fn most(&self, grape: usize) -> usize {
        self.grapes[grape].most as usize
    }

    fn heaviest_first(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.grapes.len()).collect();
        order.sort_by(|&a, &b| self.loads[b].total_cmp(&self.loads[a]));
        order
    }

    /// The mean load of the cells, without those of grapes that are held at their most: one of these could
    /// otherwise make all the rest look small.
    pub fn fair_load(&self) -> f64 {
        let at_most = |grape: usize| self.loads[grape] / self.most(grape) as f64;
        let mut order: Vec<_> = (0..self.grapes.len()).collect();
        order.sort_by(|&a, &b| at_most(b).total_cmp(&at_most(a)));
        let (mut load, mut cells) = (self.loads.iter().sum::<f64>(), self.cells.len().max(1));
        for grape in order {
            if cells <= self.most(grape) || at_most(grape) <= load / cells as f64 {
                break;
            }
            (load, cells) = (load - self.loads[grape], cells - self.most(grape));
        }
        load.max(0.0) / cells as f64
    }

    /// The sum of the cells' squared loads.
    pub fn strain(&self, allotment: &Allotment) -> f64 {
        let mut loads = vec![0.0; self.cells.len()];
        for (cells, load) in allotment.iter().zip(self.loads) {
            for index in cells.iter().filter_map(|cell| self.cells.binary_search(cell).ok()) {
                loads[index] += load / cells.len() as f64;
            }
        }
        loads.iter().map(|load| load * load).sum()
    }

    /// How many cells each grape gets. The rest are for the lodgers, which get none here.
    fn count(&self) -> Vec<usize> {
        let (order, fair) = (self.heaviest_first(), self.fair_load());
        let (mut counts, mut spare) = (vec![0; order.len()], self.cells.len());
        for round in 0..self.cells.len() {
            for &grape in order.iter().filter(|&&grape| round < self.least(grape)).take(spare) {
                counts[grape] += 1;
                spare -= 1;
            }
        }
        let is_large = |grape: usize| self.least(grape) == 0 && self.loads[grape] > fair;
        for &grape in order.iter().filter(|&&grape| is_large(grape)).take(spare) {
            counts[grape] = 1;
            spare -= 1;
        }

        let mut lodgers: Vec<_> = order.iter().copied().filter(|&grape| counts[grape] == 0).collect();
        let (lodging_load, mut lodgings) = (lodgers.iter().map(|&grape| self.loads[grape]).sum::<f64>(), 0);
        let relief = |load: f64, cells: usize| load * load / (cells * (cells + 1)) as f64;
        for _ in 0..spare {
            let growing =
                order.iter().copied().filter(|&grape| (1..self.most(grape)).contains(&counts[grape]));
            let best = growing
                .map(|grape| (relief(self.loads[grape], counts[grape]), grape))
                .max_by(|a, b| a.0.total_cmp(&b.0).then(counts[b.1].cmp(&counts[a.1])));
            let lodgers_relief = match lodgings {
                0 => 2.0 * lodging_load * self.landlords_load(&counts),
                _ => relief(lodging_load, lodgings),
            };
            match best {
                Some((relief, grape)) if lodgers.is_empty() || relief > lodgers_relief => counts[grape] += 1,
                _ => lodgings += 1,
            }
            // With a cell each they are lodgers no longer, and may grow.
            if lodgings == lodgers.len() {
                lodgers.drain(..).for_each(|grape| counts[grape] = 1);
                lodgings = 0;
            }
        }
        counts
    }

    /// The load of the cell that lodgers would join, if they had none to themselves.
    fn landlords_load(&self, counts: &[usize]) -> f64 {
        let served = || (0..counts.len()).filter(|&grape| counts[grape] > 0);
        let each = |grape: usize| self.loads[grape] / counts[grape] as f64;
        let lightest = served().filter(|&grape| counts[grape] > self.least(grape)).map(each).reduce(f64::min);
        lightest.unwrap_or_else(|| served().map(each).fold(0.0, f64::max))
    }

    /// The best allotment, as like the present one as can be. If there is a cell, each cell and each grape is in it.
    pub fn allot(&self, present: &Allotment) -> Allotment {
        let (counts, mut order) = (self.count(), self.heaviest_first());
        let lodgers: Vec<_> = order.iter().copied().filter(|&grape| counts[grape] == 0).collect();
        // Cells that have lodgers come last, so that they are the first to be left to them.
        let mut free = self.cells.to_vec();
        free.sort_by_cached_key(|cell| {
            lodgers.iter().filter(|&&grape| present[grape].contains(cell)).count()
        });

        let mut allotment = vec![Vec::new(); counts.len()];
        // Where two have a cell now, it stays with the one that was not a lodger there.
        order.sort_by_key(|&grape| (present[grape].len() < 2, self.least(grape) == 0));
        for &grape in &order {
            let kept = free.extract_if(.., |cell| present[grape].contains(cell)).take(counts[grape]);
            allotment[grape].extend(kept);
        }
        for &grape in &order {
            let missing = counts[grape] - allotment[grape].len();
            allotment[grape].splice(..0, free.drain(..missing));
        }

        let mut landlords: Vec<_> = free.iter().map(|&cell| Landlord { cell, load: 0.0, masts: 0 }).collect();
        for spares_the_least in [true, false] {
            if landlords.is_empty() {
                for (grape, cells) in allotment.iter().enumerate() {
                    let open = cells.iter().skip(if spares_the_least { self.least(grape) } else { 0 });
                    let load = self.loads[grape] / cells.len() as f64;
                    landlords.extend(open.map(|&cell| Landlord { cell, load, masts: 1 }));
                }
            }
        }
        let slack = LODGER_SLACK * self.fair_load();
        for (placed, &grape) in lodgers.iter().enumerate() {
            let lightest = (0..landlords.len()).min_by(|&a, &b| {
                landlords[a]
                    .load
                    .total_cmp(&landlords[b].load)
                    .then(landlords[a].masts.cmp(&landlords[b].masts))
            });
            let Some(lightest) = lightest else { break };
            let must_fill =
                landlords.iter().filter(|landlord| landlord.masts == 0).count() >= lodgers.len() - placed;
            let kept = landlords.iter().position(|landlord| {
                present[grape].contains(&landlord.cell)
                    && landlord.load <= landlords[lightest].load + slack
                    && (landlord.masts == 0 || !must_fill)
            });
            let landlord = &mut landlords[kept.unwrap_or(lightest)];
            (landlord.load, landlord.masts) = (landlord.load + self.loads[grape], landlord.masts + 1);
            allotment[grape].push(landlord.cell);
        }
        allotment
    }
}
