//! Bringing a note to the holders of its keys, and what they do with it.

use cellmesh_wire::CellId;
use cellmesh_wire::feed::{Address, ChannelId};
use cellmesh_wire::hash::of_bytes;

use super::table::Use;
use super::{Claim, Held, KeyRange, Ring, disc};
use crate::beacons::Ranges;
use crate::link::Links;
use crate::statement::{Says, Sworn};
use crate::words::{Note, Occasion, Routed, Word};

/// No note goes round for ever while tables disagree.
const FUEL: u8 = 16;
/// A broadcast is cut into about so many parts at each host, so that none sends it to all that it knows.
const FAN_OUT: usize = 5;
/// For how long a host is taken to have a player in a channel.
pub(crate) const ENLISTED_S: f64 = 10.0;

fn channel_key(channel: ChannelId) -> KeyRange {
    KeyRange::of(of_bytes(0, &channel) as u32)
}

impl Ring {
    /// The keys that a note is for.
    fn cover(&self, note: &Note, is_second: bool) -> Vec<KeyRange> {
        let ranges = Ranges(&self.schema);
        let arcs = match (note, note.signed().and_then(|signed| signed.read()).map(|it| it.says)) {
            (Note::Subscribe(_), Some(Says::Beacon(it))) => {
                self.curve.cover(disc(it.centre, ranges.reach(&it)))
            }
            (Note::Publish(_), Some(Says::Beacon(it))) => self.curve.cover(disc(it.centre, it.slack.into())),
            (Note::Search(_), Some(Says::Search(it))) => {
                self.curve.cover(it.query.region(ranges.search_margin()))
            }
            (Note::Tell(_), Some(Says::Post(post))) => match post.to {
                Address::Channel(channel) => vec![channel_key(channel)],
                _ => Vec::new(),
            },
            (&Note::Enlist(channel), _) => vec![channel_key(channel)],
            (&Note::Seek(key, _), _) => vec![KeyRange::of(key)],
            (Note::Broadcast(_) | Note::Down(..), _) => vec![KeyRange::ALL],
            _ => Vec::new(),
        };
        arcs.into_iter().map(|arc| if is_second { arc.opposite() } else { arc }).collect()
    }

    fn start(&self, note: Note, is_second: bool) -> Routed {
        let starts = (self.table.start, self.table.start);
        Routed {
            note,
            is_second,
            origin: self.me,
            hops: Some(0),
            fuel: FUEL,
            arc: KeyRange { first: starts.0, ..KeyRange::ALL },
            starts,
        }
    }

    /// Sends a note from here. What is stored goes twice, to holders half a ring apart, so that no one host can lose it.
    pub fn send(&mut self, note: Note, links: &mut Links) {
        if !matches!(note, Note::Seek(..) | Note::Broadcast(_) | Note::Down(..)) {
            links.send(self.me, Word::Routed(self.start(note.clone(), true)));
        }
        links.send(self.me, Word::Routed(self.start(note, false)));
    }

    /// Has the holder of the key before this host's range learn of it. The note starts elsewhere, which joins two rings.
    pub(super) fn find_predecessor(&mut self, through: CellId, links: &mut Links) {
        links.send(
            through,
            Word::Routed(self.start(Note::Seek(self.table.start.wrapping_sub(1), self.claim()), false)),
        );
    }

    /// Passes on the parts of a note that are for others. Returns whether one is for this host.
    pub fn pass_on(&mut self, from: CellId, routed: &Routed, links: &mut Links) -> bool {
        let is_broadcast = matches!(routed.note, Note::Broadcast(_) | Note::Down(..));
        if from != self.me {
            self.balance.work += u64::from(!is_broadcast);
            self.table.correct(self.now, from, routed.starts.0);
            if routed.starts.1 != self.table.start && !matches!(routed.note, Note::Seek(..)) {
                self.tell_claims(from, Occasion::Shortcut, links);
            }
        }
        let is_mine = self.forward(routed, is_broadcast, links);
        if is_mine && !is_broadcast && routed.hops > Some(1) && !matches!(routed.note, Note::Seek(..)) {
            self.tell_claims(routed.origin, Occasion::Shortcut, links);
        }
        is_mine
    }

    fn forward(&mut self, routed: &Routed, is_broadcast: bool, links: &mut Links) -> bool {
        let (cover, mut is_mine) = (self.cover(&routed.note, routed.is_second), false);
        let stride = match is_broadcast {
            true => self.table.split(routed.arc, |_| false).len().div_ceil(FAN_OUT),
            false => 1,
        };
        // Another choice in each tick, so that one host that drops them cuts nobody off for long.
        let phase = self.now.0.rem_euclid(stride as i64) as usize;
        for (host, start, arc) in self.table.split(routed.arc, |place| place % stride != phase) {
            let mut met = cover.iter().filter(|each| each.meets(arc)).peekable();
            if met.peek().is_none() {
            } else if host == self.me {
                is_mine = true;
                let inside: Vec<_> = met
                    .map(|each| each.first.wrapping_add(each.span / 2))
                    .filter(|&key| arc.has(key))
                    .collect();
                let key = inside.get(self.balance.work as usize % inside.len().max(1));
                if !is_broadcast {
                    self.balance.note_at(key.copied().unwrap_or(arc.first.wrapping_add(arc.span / 2)));
                }
            } else if let Some(fuel) = routed.fuel.min(FUEL).checked_sub(1) {
                let (hops, starts) =
                    (routed.hops.map(|hops| hops.saturating_add(1)), (self.table.start, start));
                self.table.note_use(self.now, host);
                links.send(host, Word::Routed(Routed { hops, fuel, arc, starts, ..routed.clone() }));
            }
        }
        is_mine
    }

    /// Does a holder's part with a note. `sworn` is the statement in it, which must be sound.
    pub fn hold(&mut self, routed: &Routed, sworn: Option<&Sworn>, links: &mut Links) {
        let (ranges, is_second) = (Ranges(&self.schema), routed.is_second);
        let (mut words, curve) = (Vec::new(), self.curve);
        let range = if is_second { self.table.range().opposite() } else { self.table.range() };
        let holds = |at| range.has(curve.key(at));
        match (&routed.note, sworn.map(|sworn| (sworn, &sworn.says))) {
            (Note::Subscribe(signed), Some((sworn, &Says::Beacon(beacon)))) => {
                let held = Held { radius: ranges.reach(&beacon), ..ranges.held(sworn, beacon) };
                let publishers = self.store.subscribe(sworn.host, is_second, &held, holds).into_iter();
                words.extend(publishers.map(|host| (host, Word::Introduction(is_second, signed.clone()))));
            }
            (Note::Publish(_), Some((sworn, &Says::Beacon(beacon)))) => {
                let subscriptions =
                    self.store.publish(sworn.host, is_second, &ranges.held(sworn, beacon), holds).into_iter();
                words.extend(subscriptions.map(|signed| (sworn.host, Word::Introduction(is_second, signed))));
            }
            (Note::Search(signed), Some((sworn, Says::Search(search)))) => {
                let hosts = self.store.publishers_in(search.query.region(ranges.search_margin())).into_iter();
                words.extend(
                    hosts.filter(|&host| host != sworn.host).map(|host| (host, Word::Said(signed.clone()))),
                );
            }
            (Note::Tell(signed), Some((sworn, Says::Post(post)))) => {
                let hosts = if let Address::Channel(channel) = post.to {
                    self.store.members_of(channel)
                } else {
                    Vec::new()
                };
                words.extend(
                    hosts
                        .into_iter()
                        .filter(|&host| host != sworn.host)
                        .map(|host| (host, Word::Said(signed.clone()))),
                );
            }
            (&Note::Enlist(channel), _) => self.store.enlist(
                (routed.origin, is_second, channel),
                self.now + self.schema.rules.ticks_in(ENLISTED_S),
            ),
            (&Note::Seek(_, claim), _) if claim.host != self.me => {
                self.tell_claims(claim.host, Occasion::Found, links);
                self.table.learn(self.now, Claim { as_of: claim.as_of - 1, ..claim }, Use::None);
            }
            _ => {}
        }
        self.balance.work += words.len() as u64;
        words.into_iter().for_each(|(host, word)| links.send(host, word));
    }

    /// Passes on what is stored for keys that this host no longer holds.
    pub fn follow_range(&mut self, links: &mut Links) {
        let (range, former) = (self.table.range(), self.held);
        self.held = range;
        let has_all =
            range.has(former.first) && former.span <= range.span - former.first.wrapping_sub(range.first);
        if has_all {
            return;
        }
        if range.first == former.first {
            self.balance.rest(self.balance.load * 0.6);
        }
        let mut store = std::mem::take(&mut self.store);
        store.review(|origin, is_second, note| {
            let routed = Routed { origin, hops: None, arc: former, ..self.start(note, is_second) };
            self.forward(&routed, false, links);
            self.cover(&routed.note, is_second).iter().any(|arc| arc.meets(range))
        });
        self.store = store;
    }
}
