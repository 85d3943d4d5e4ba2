//! A node's figures, for Prometheus.

use cellmesh_net::http::Answer;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde_json::Value;
use std::sync::atomic::AtomicU64;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The figure's key in a status, and what it means. A key that ends in a unit gives a metric in seconds.
const COUNTERS: [(&str, &str); 16] = [
    ("handovers", "Entities handed to another cell"),
    ("stale_ticks", "Ticks that ran without something that was due"),
    ("skipped_ticks", "Ticks not run, because a cell was too far behind"),
    ("clamped_moves", "Moves cut down to max_speed"),
    ("messages_sent", "Messages that entities sent"),
    ("messages_handled", "Messages that entities handled"),
    ("messages_undelivered", "Messages whose target was gone"),
    ("inputs_applied", "Inputs that had their tick"),
    ("panics", "Calls of the game's code that panicked"),
    ("recoveries", "Cells whose backups have taken over"),
    ("transfers", "Entities that have gone from one zone to another"),
    ("sent_bytes", "Bytes sent to clients, headers included"),
    ("peer_bytes", "Bytes sent to other hosts, headers included"),
    ("audit_bytes", "Those among them that are for the audit"),
    ("witnessed", "Segments of other hosts' logs that it has replayed"),
    ("sent_updates", "Entity updates sent to clients"),
];
const GAUGES: [(&str, &str); 26] = [
    ("tick", "The tick in progress"),
    ("tick_rate", "Ticks a second that the slowest cell runs"),
    ("speed", "Game seconds to the second"),
    ("cells", "Cells on the roster"),
    ("hosts", "Hosts that it takes to be up"),
    ("expelled", "Hosts that it has expelled"),
    ("suspected", "Hosts that it has suspected"),
    ("zones", "Zones besides the first"),
    ("set_aside", "Entities that get no turns, because their code keeps panicking"),
    ("incarnation", "Rises whenever the world goes on from a checkpoint"),
    ("checkpoint_tick", "The tick of the last checkpoint"),
    ("leads", "Whether it leads, and does not stand by"),
    ("has_master", "Whether its link to the master stands"),
    ("silent_ms", "How long the master has not heard from it"),
    ("players", "Clients that joined to play"),
    ("spectators", "Clients that joined to watch"),
    ("clients", "Players and spectators"),
    ("entities", "Living entities"),
    ("ghosts", "Copies of other cells' entities"),
    ("strain", "The share of a tick's time that its work takes"),
    ("load_us", "What its entities cost in a tick"),
    ("tick_ms", "Its longest recent tick"),
    ("late_ms", "The most that a recent tick began late by"),
    ("unacknowledged_ms", "The age of its oldest unacknowledged message or handover"),
    ("parked_ms", "The age of its oldest message whose target has not been found"),
    ("input_queue_ms", "The longest that an input waits at its entity"),
];

type Labels = Vec<(&'static str, String)>;

/// What some figures are of: `world` (its first zone), `zone` (any other), `cell`, `gateway` or `host`. Those with an `id` bear it as a label of that name.
pub(super) type Scope = (&'static str, Vec<Value>);

pub(super) fn leadership(leads: bool) -> Scope {
    ("master", vec![serde_json::json!({ "leads": u8::from(leads) })])
}

fn register(registry: &mut Registry, (scope, rows): &Scope) {
    let values = |key: &str| -> Vec<(Labels, f64)> {
        let figure = |value: &Value| value.as_f64().or(value.as_array().map(|list| list.len() as f64));
        let value =
            |row: &Value| [row, &row["counters"], &row["vitals"]].iter().find_map(|part| figure(&part[key]));
        // A zone's name has nothing that a label would need escaped.
        let id =
            |row: &Value| row["id"].as_u64().map(|id| id.to_string()).or(row["id"].as_str().map(Into::into));
        let labels = |row: &Value| Vec::from_iter(id(row).map(|id| (*scope, id)));
        rows.iter().filter_map(|row| Some((labels(row), value(row)?))).collect()
    };
    for (key, help) in COUNTERS.into_iter().filter(|(key, _)| !values(key).is_empty()) {
        let family = Family::<Labels, Counter>::default();
        values(key).iter().for_each(|(labels, value)| _ = family.get_or_create(labels).inc_by(*value as u64));
        registry.register(format!("{scope}_{key}"), help, family);
    }
    for (key, help) in GAUGES.into_iter().filter(|(key, _)| !values(key).is_empty()) {
        let timed = [("_ms", 1e3), ("_us", 1e6)]
            .into_iter()
            .find_map(|(unit, per)| Some((format!("{}_seconds", key.strip_suffix(unit)?), per)));
        let ((name, per_unit), family) =
            (timed.unwrap_or((key.into(), 1.0)), Family::<Labels, Gauge<f64, AtomicU64>>::default());
        values(key).iter().for_each(|(labels, value)| _ = family.get_or_create(labels).set(value / per_unit));
        registry.register(format!("{scope}_{name}"), help, family);
    }
}

pub(super) fn answer(scopes: Vec<Scope>) -> Answer {
    let make = move || {
        let (mut registry, mut text) = (Registry::with_prefix("cellmesh"), String::new());
        scopes.iter().for_each(|scope| register(&mut registry, scope));
        // Writing to memory cannot fail.
        let _ = encode(&mut text, &registry);
        text.into_bytes()
    };
    Answer::Made(CONTENT_TYPE, Box::new(make))
}
