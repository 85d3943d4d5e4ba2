//! Queries of any reach. One goes to the directory, and from there to every cell that may own something in its way.
//! In one fixed tick each of those looks among its own entities, as they stood at the query's moment, so that no
//! entity is missed or found twice. What they find is due K ticks after the query, on one cell as on many.

use bytes::Bytes;
use cellmesh_wire::batch::Parcel;
use cellmesh_wire::chunk::Region;
use cellmesh_wire::letter::{Letter, Nature};
use cellmesh_wire::query::{Find, Inquiry, Purpose, Search};
use cellmesh_wire::{Moment, pool};

use super::Zone;
use crate::senses::meet;

/// The most searches that wait for their tick on one cell. Another is judged at once, and makes the tick stale.
const MAX_WAITING: usize = 1 << 18;

impl Zone {
    /// The furthest that an entity can be, at the end of the last tick, from where it was at a moment.
    pub fn travel_since(&self, moment: Moment) -> f64 {
        self.schema.travel((self.tick - 1 - moment.split().0).max(0))
    }

    /// The furthest that its position can then be from anything that its shape touched at that moment.
    pub fn margin_since(&self, moment: Moment) -> f64 {
        self.largest_reach + self.travel_since(moment)
    }

    /// The chunks that matter to a search. A cell that will own an entity when it is judged has by now subscribed to
    /// all round where that stood.
    fn search_region(&self, search: &Search) -> Region {
        search.query.region(self.largest_reach)
    }

    pub fn start_search(&mut self, search: Search) {
        for home in self.directory.keepers(self.grid, self.search_region(&search)) {
            self.outbox.ledger.push(self.tick, home, Parcel::Relay(Box::new(search.clone())));
        }
    }

    pub(super) fn relay_search(&mut self, search: Box<Search>) {
        if search.query.is_sound() {
            for cell in self.directory.members_in(self.grid, self.search_region(&search)) {
                self.outbox.ledger.push(self.tick, cell, Parcel::Search(search.clone()));
            }
        }
    }

    pub(super) fn receive_search(&mut self, search: Box<Search>) {
        if search.query.is_sound() {
            // Those that cannot be on time are not left waiting.
            let judged = search.judged(self.far).min(self.tick + self.far);
            self.searches.insert((judged, search.from, search.stamp), search);
        }
    }

    pub(super) fn judge_searches(&mut self) {
        while self.searches.len() > MAX_WAITING
            || self.searches.first_key_value().is_some_and(|first| first.0.0 <= self.tick)
        {
            let Some(((judged, ..), search)) = self.searches.pop_first() else { break };
            if judged != self.tick {
                self.mark_stale("a far query was judged out of its tick");
            }
            self.judge_search(*search, judged != self.tick || self.hosted.is_some());
        }
    }

    /// Out of its tick, an entity may be between two owners that each leave it to the other. So ghosts count too,
    /// as they do among hosts, where an owner may leave out a query that it does not like.
    fn judge_search(&mut self, Search { from, stamp, query, purpose }: Search, is_untimely: bool) {
        let images = self.scene.in_region(self.grid, query.region(self.margin_since(query.moment)));
        let found = meet(self, &query, images, |image, _| {
            image.id != from && (image.owner == self.me || is_untimely)
        });
        let due = stamp.tick + self.far;
        match purpose {
            Purpose::Effect(tag, record) => {
                for to in found.iter().map(|each| each.0.id).collect::<Vec<_>>() {
                    let record = Bytes::clone(&record);
                    self.post_letter(Letter {
                        tag,
                        record,
                        ..Letter::bare((from, to), stamp, due, Nature::Effect)
                    });
                }
            }
            Purpose::Answer(_) if found.is_empty() => {}
            Purpose::Answer(cell) => {
                let finds = found.into_iter().take(query.limit).map(|(image, pose, touch)| Find {
                    id: image.id,
                    kind: image.kind,
                    at: pose.at,
                    touch,
                    record: pool::copy(&image.data.record),
                });
                let mut share = Inquiry { limit: query.limit, ..Inquiry::default() };
                share.merge(finds.collect());
                let letter = Letter::bare((from, from), stamp, due, Nature::Finds(share.finds));
                match self.cells.contains(&cell) {
                    true => self.outbox.ledger.push(self.tick, cell, Parcel::Letter(letter)),
                    false => self.letters.push((letter, false)),
                }
            }
        }
    }
}
