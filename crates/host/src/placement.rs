//! Which host should own an entity that is no player's. There are no regions: it goes to the host whose player is at it,
//! which then sends it messages and senses it without delay. What nobody uses is spread by id.

use cellmesh_cell::Cell;
use cellmesh_wire::hash::home_of;
use cellmesh_wire::{CellId, EntityId, Tick};
use glam::DVec3;

use crate::audience::Audience;
use crate::beacons::{Ranges, destination};
use crate::members::Members;

/// A player uses what their entity senses, or if it senses nothing, what is within this share of the view.
const VIEW_SHARE: f64 = 0.3;
/// An entity stays with a player up to this many times as far, and leaves them for one who is this many times nearer.
const HOLD: (f64, f64) = (1.5, 2.0);
/// It stays at least this long on a host, and this long before it is sent away as unused.
const DWELL_S: (f64, f64) = (1.0, 5.0);
const MAX_MOVES: usize = 128;

/// The entities to hand over. A host that `is_leaving` keeps none.
pub(crate) fn plan(
    now: Tick,
    me: CellId,
    cell: &Cell,
    audience: &Audience,
    members: &Members,
    is_leaving: bool,
) -> Vec<(EntityId, CellId)> {
    let (schema, others) = (
        cell.schema(),
        Vec::from_iter(members.up().iter().copied().filter(|&host| !is_leaving || host != me)),
    );
    let range = |kind| match Ranges(schema).body(kind).sense {
        0.0 => Some(schema.longest_view() * VIEW_SHARE).filter(|range| range.is_finite()).unwrap_or(0.0),
        sense => sense,
    };
    let own = cell
        .entities()
        .filter(|it| it.seat.is_some() && !is_leaving)
        .map(|it| (me, destination(it), range(it.kind)));
    let theirs = audience
        .eyes()
        .filter(|each| members.is_up(each.0))
        .map(|(host, it)| (host, it.beacon.centre, range(it.beacon.kind)));
    let eyes: Vec<(CellId, DVec3, f64)> = own.chain(theirs).collect();
    let mut moves = Vec::new();
    for entity in cell.entities().filter(|entity| cell.is_free(entity.id)) {
        let is_placed =
            entity.unborn_until.is_none() && schema.kind(entity.kind).is_some_and(|kind| kind.body.is_some());
        // In ranges of use.
        let nearest = |is_own: bool| {
            let theirs = eyes.iter().filter(|eye| is_placed && (eye.0 == me) == is_own);
            theirs
                .map(|eye| (eye.1.distance(entity.at) / eye.2, eye.0))
                .fold((f64::INFINITY, me), |a, b| if b.0 < a.0 { b } else { a })
        };
        let ((own, _), (other, user)) = (nearest(true), nearest(false));
        let has_stayed = |seconds| {
            is_leaving
                || entity
                    .travels
                    .came_from
                    .is_none_or(|(_, came)| now - came >= schema.rules.ticks_in(seconds))
        };
        let to = if other <= 1.0 && (own > HOLD.0 || own > other * HOLD.1) {
            Some(user).filter(|_| has_stayed(DWELL_S.0))
        } else {
            (own > HOLD.0 && has_stayed(DWELL_S.1)).then(|| home_of(entity.id.0, &others)).flatten()
        };
        moves.extend(to.filter(|&to| to != me).map(|to| (entity.id, to)));
        if moves.len() == MAX_MOVES {
            break;
        }
    }
    moves
}
