//! Measures a cooperative world from above, against where every entity truly is.

use std::collections::BTreeMap;
use std::time::Duration;

use cellmesh_host::{Figures, Host, Probe, is_directory_whole};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, Tick, Time};
use glam::DVec3;
use rustc_hash::FxHashMap;

/// The times in view after which an entity that has no ghost counts as missing.
const GRACES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
/// An entity that a subscription has not brought by then counts with this time.
const LONGEST_DISCOVERY: Duration = Duration::from_secs(2);
/// The directory's load is compared over periods of this length, leaving out the first.
const PERIOD_S: f64 = 10.0;

/// A figure of which each host has its own.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spread {
    /// Over the hosts that ran throughout.
    pub mean: f64,
    /// The greatest.
    pub most: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let (count, sum, most) = values
            .fold((0.0, 0.0, 0.0), |(count, sum, most), value| (count + 1.0, sum + value, value.max(most)));
        Self { mean: sum / f64::max(count, 1.0), most }
    }

    fn ratio(self) -> Option<f64> {
        (self.mean > 0.0).then(|| self.most / self.mean)
    }
}

/// What was measured from tick 0. A figure is absent if nothing happened that it is about.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The other players that a player has within view, on average.
    pub in_sight: Option<f64>,
    /// From a subscriber to each holder of some of its range: the median and the 95th percentile.
    pub hops: Option<[f64; 2]>,
    /// From a subscription to the first ghost of each entity in it that its host lacked, likewise.
    pub discovery_ms: Option<[f64; 2]>,
    /// Of the moving entities that have been in view for 100 ms, and for 400 ms, the shares that have no ghost.
    pub missing: [Option<f64>; 2],
    /// What a host sends, without the audit.
    pub node_bytes_per_s: Spread,
    /// What it sends for the audit.
    pub audit_bytes_per_s: Spread,
    /// Both.
    pub bytes_per_s: Spread,
    /// The mean length of an update, without headers or signature.
    pub update_bytes: Option<f64>,
    /// The busiest host's work for the directory over the mean: in the whole run, and in the worst period.
    pub directory_ratio: [Option<f64>; 2],
    /// From the last crash until the directory was whole. It is infinite if that never was.
    pub recovery_s: Option<f64>,
}

struct Body {
    id: EntityId,
    owner: CellId,
    at: DVec3,
    is_moving: bool,
    is_player: bool,
    /// How far it is seen, and how far it senses.
    view: f64,
    sense: f64,
}

#[derive(Default)]
pub(super) struct Gauge {
    tick: Option<Tick>,
    bodies: Vec<Body>,
    /// Since when each host should have had each entity.
    in_view: FxHashMap<(CellId, EntityId), Time>,
    /// For each grace: how often an entity was due, and how often missing.
    missing: [(u64, u64); 2],
    /// Players, and other players in their sight.
    sightings: (u64, u64),
    awaited: FxHashMap<(CellId, EntityId), (Time, DVec3, f64)>,
    discoveries_ms: Vec<f64>,
    hops: Vec<f64>,
    first: BTreeMap<CellId, Figures>,
    period: BTreeMap<CellId, u64>,
    worst_ratio: Option<f64>,
    crashed: Option<Time>,
    recovery_s: Option<f64>,
}

fn quantiles(values: &[f64]) -> Option<[f64; 2]> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    (!values.is_empty()).then(|| [0.5, 0.95].map(|share| values[(share * values.len() as f64) as usize]))
}

impl Gauge {
    pub fn note(&mut self, now: Time, host: &Host, probe: Probe) {
        match probe {
            _ if self.tick.is_none() => {}
            Probe::Reached(hops) => self.hops.push(hops.into()),
            Probe::Subscribed(centre, radius) => {
                let reached =
                    self.bodies.iter().filter(|it| it.owner != host.id() && it.at.distance(centre) <= radius);
                for body in reached.filter(|it| !host.sees(it.id)) {
                    self.awaited.entry((host.id(), body.id)).or_insert((now, centre, radius));
                }
            }
            Probe::Appeared(id) => {
                let since = self.awaited.remove(&(host.id(), id));
                self.discoveries_ms.extend(since.map(|(since, ..)| (now - since).as_secs_f64() * 1e3));
            }
        }
    }

    pub fn note_crash(&mut self, now: Time) {
        (self.crashed, self.recovery_s) = (Some(now), Some(f64::INFINITY));
    }

    pub fn observe(&mut self, (tick, now): (Tick, Time), schema: &Schema, hosts: &[&Host]) {
        if self.tick.replace(tick).is_none() {
            self.first = hosts.iter().map(|host| (host.id(), host.figures())).collect();
        }
        self.first.retain(|&id, _| hosts.binary_search_by_key(&id, |host| host.id()).is_ok());
        self.locate(schema, hosts);
        self.count_missing(now, hosts);
        let places: FxHashMap<_, _> = self.bodies.iter().map(|it| (it.id, (it.owner, it.at))).collect();
        self.awaited.retain(|&(host, id), &mut (since, centre, radius)| {
            let is_owed =
                places.get(&id).is_some_and(|&(owner, at)| owner != host && at.distance(centre) <= radius);
            let has_lapsed = now - since >= LONGEST_DISCOVERY;
            self.discoveries_ms
                .extend((is_owed && has_lapsed).then(|| LONGEST_DISCOVERY.as_secs_f64() * 1e3));
            is_owed && !has_lapsed
        });
        if tick > Tick(0) && tick.is_every(schema.rules.ticks_in(PERIOD_S)) {
            let before = std::mem::replace(
                &mut self.period,
                hosts.iter().map(|it| (it.id(), it.figures().directory_work)).collect(),
            );
            let work =
                self.period.iter().filter_map(|(id, work)| Some(work.checked_sub(*before.get(id)?)? as f64));
            self.worst_ratio = Spread::of(work).ratio().into_iter().chain(self.worst_ratio).reduce(f64::max);
        }
        if let Some(crashed) = self.crashed.take_if(|_| is_directory_whole(hosts)) {
            self.recovery_s = Some((now - crashed).as_secs_f64());
        }
    }

    fn locate(&mut self, schema: &Schema, hosts: &[&Host]) {
        let before: FxHashMap<_, _> = self.bodies.drain(..).map(|it| (it.id, it.at)).collect();
        for (host, entity) in
            hosts.iter().flat_map(|host| host.cell().entities().map(move |entity| (host, entity)))
        {
            if let Some((kind, body)) = schema
                .kind(entity.kind)
                .and_then(|kind| Some((kind, kind.body?)))
                .filter(|_| entity.unborn_until.is_none())
            {
                let (id, at, is_player) = (entity.id, entity.at, entity.seat.is_some());
                let (is_moving, view) = (before.get(&id) != Some(&at), schema.view_range(kind));
                self.bodies.push(Body {
                    id,
                    owner: host.id(),
                    at,
                    is_moving,
                    is_player,
                    view,
                    sense: body.sense,
                });
            }
        }
    }

    fn count_missing(&mut self, now: Time, hosts: &[&Host]) {
        let before = std::mem::take(&mut self.in_view);
        for eye in self.bodies.iter().filter(|it| it.is_player || it.sense > 0.0) {
            let Ok(host) = hosts.binary_search_by_key(&eye.owner, |host| host.id()).map(|place| hosts[place])
            else {
                continue;
            };
            let range = |other: &Body| eye.sense.max(if eye.is_player { other.view } else { 0.0 });
            self.sightings.0 += u64::from(eye.is_player);
            for other in self
                .bodies
                .iter()
                .filter(|it| it.owner != eye.owner && it.at.distance_squared(eye.at) <= range(it) * range(it))
            {
                self.sightings.1 += u64::from(eye.is_player && other.is_player);
                let since = before.get(&(eye.owner, other.id)).copied().unwrap_or(now);
                if self.in_view.insert((eye.owner, other.id), since).is_none() && other.is_moving {
                    for (_, (due, missing)) in
                        GRACES.iter().zip(&mut self.missing).filter(|each| now - since >= *each.0)
                    {
                        (*due, *missing) = (*due + 1, *missing + u64::from(!host.sees(other.id)));
                    }
                }
            }
        }
    }

    pub fn read(&self, schema: &Schema, hosts: &[&Host]) -> Reading {
        let seconds = schema.rules.seconds_at(self.tick.unwrap_or_default().max(Tick(1)));
        let ends: Vec<_> =
            hosts.iter().filter_map(|host| Some((self.first.get(&host.id())?, host.figures()))).collect();
        let rate = |count: fn(&Figures) -> u64| {
            Spread::of(
                ends.iter().map(|(first, last)| count(last).saturating_sub(count(first)) as f64 / seconds),
            )
        };
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        Reading {
            in_sight: share(self.sightings.1 as f64, self.sightings.0 as f64),
            hops: quantiles(&self.hops),
            discovery_ms: quantiles(&self.discoveries_ms),
            missing: self.missing.map(|(due, missing)| share(missing as f64, due as f64)),
            node_bytes_per_s: rate(|it| it.traffic.bytes - it.traffic.audit_bytes),
            audit_bytes_per_s: rate(|it| it.traffic.audit_bytes),
            bytes_per_s: rate(|it| it.traffic.bytes),
            update_bytes: share(rate(|it| it.updates.1).mean, rate(|it| it.updates.0).mean),
            directory_ratio: [rate(|it| it.directory_work).ratio(), self.worst_ratio],
            recovery_s: self.recovery_s,
        }
    }
}
