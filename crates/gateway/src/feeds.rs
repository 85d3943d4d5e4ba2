//! The gateway's subscriptions at the cells, and their news, put together into whole frames.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cellmesh_wire::chunk::{Chunk, Grid};
use cellmesh_wire::mirror::Mirror;
use cellmesh_wire::news::News;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, Tick};
use glam::DVec3;

/// Feeds held for a cell that is ahead. Beyond this the oldest are taken early.
const MAX_EARLY_FEEDS: usize = 512;

#[derive(Debug, Default)]
struct Source {
    /// The tick of its latest feed; it is not waited for until it has sent one.
    latest: Option<Tick>,
    queue: VecDeque<(Tick, Vec<News>)>,
    /// Changes of subscription that it has yet to be sent.
    requests: Vec<(Chunk, Option<Tick>)>,
}

#[derive(Debug)]
pub(crate) struct Feeds {
    grid: Grid,
    linger_ticks: i64,
    /// Each chunk: since when it has been subscribed, and when it was last needed.
    subscribed: BTreeMap<Chunk, (Tick, Tick)>,
    sources: BTreeMap<CellId, Source>,
    /// The public fields of every entity in those chunks.
    pub mirror: Mirror<Vec<u8>>,
    /// Those that changed when it was last brought up to date.
    pub changed: Vec<EntityId>,
}

impl Feeds {
    pub fn new(schema: &Schema) -> Self {
        let linger_ticks = schema.rules.ticks_in(2.0);
        Self {
            grid: schema.view_grid(),
            linger_ticks,
            subscribed: BTreeMap::new(),
            sources: BTreeMap::new(),
            mirror: Mirror::new(linger_ticks),
            changed: Vec::new(),
        }
    }

    pub fn follow_cells(&mut self, now: Tick, cells: &BTreeSet<CellId>) {
        for (gone, _) in self.sources.extract_if(.., |cell, _| !cells.contains(cell)) {
            self.mirror.forget_cell(gone, now);
        }
        for &cell in cells {
            self.sources.entry(cell).or_insert_with(|| {
                let requests =
                    self.subscribed.iter().map(|(&chunk, &(since, _))| (chunk, Some(since))).collect();
                Source { requests, ..Source::default() }
            });
        }
    }

    /// Subscribes to all round the viewers, and lets go of what has not been needed for a while.
    pub fn look_from(&mut self, now: Tick, eyes: impl Iterator<Item = DVec3>) {
        let occupied: BTreeSet<_> = eyes.map(|eye| self.grid.chunk_of(eye)).collect();
        let worldwide = (!occupied.is_empty()).then_some(Chunk::WORLDWIDE);
        let mut requests = Vec::new();
        for chunk in occupied.into_iter().flat_map(|chunk| self.grid.around(chunk)).chain(worldwide) {
            let times = self.subscribed.entry(chunk).or_insert_with(|| {
                self.mirror.open(chunk, now);
                requests.push((chunk, Some(now)));
                (now, now)
            });
            times.1 = now;
        }
        for (chunk, _) in self.subscribed.extract_if(.., |_, times| now - times.1 > self.linger_ticks) {
            self.mirror.close(chunk);
            requests.push((chunk, None));
        }
        self.sources.values_mut().for_each(|source| source.requests.extend_from_slice(&requests));
    }

    pub fn take_requests(&mut self) -> impl Iterator<Item = (CellId, Vec<(Chunk, Option<Tick>)>)> {
        let waiting = self.sources.iter_mut().filter(|(_, source)| !source.requests.is_empty());
        waiting.map(|(&cell, source)| (cell, std::mem::take(&mut source.requests)))
    }

    pub fn push(&mut self, from: CellId, tick: Tick, news: Vec<News>) {
        if let Some(source) = self.sources.get_mut(&from) {
            source.latest = Some(tick);
            source.queue.extend((!news.is_empty()).then_some((tick, news)));
        }
    }

    /// Whether every cell's feed for a tick has come.
    pub fn is_whole(&self, tick: Tick) -> bool {
        self.sources.values().all(|source| source.latest.is_none_or(|latest| latest >= tick))
    }

    /// Whether a cell has nothing more to say of the ticks up to one.
    pub fn has_spoken(&self, cell: CellId, tick: Tick) -> bool {
        self.sources.get(&cell).and_then(|source| source.latest).is_none_or(|latest| latest >= tick)
    }

    /// Brings the mirror up to a tick.
    pub fn advance_to(&mut self, tick: Tick) {
        let mut due = Vec::new();
        self.changed.clear();
        for (&cell, Source { queue, .. }) in &mut self.sources {
            let count = queue.iter().take_while(|feed| feed.0 <= tick).count();
            let count = count.max(queue.len().saturating_sub(MAX_EARLY_FEEDS));
            due.extend(queue.drain(..count).map(|(tick, news)| (tick, cell, news)));
        }
        due.sort_by_key(|feed| feed.0);
        for (cell, news) in due.iter().flat_map(|(_, cell, news)| news.iter().map(move |news| (*cell, news)))
        {
            let applied = self.mirror.apply(cell, news, tick, |record, put| {
                put.record.clone_into(record);
                self.changed.push(put.id);
            });
            if let Err(error) = applied {
                tracing::warn!("ignored some of a feed from cell {cell}: {error}");
            }
        }
        self.mirror.settle(tick);
    }
}
