//! Rays, sweeps and areas.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use cellmesh::binding::wire::Tag;
use cellmesh::binding::wire::query::{Inquiry, MAX_IGNORED};
use cellmesh::binding::{EngineTick, Way, foreign};
use cellmesh::{DVec3, EntityId, Neighbour, Query};

use super::letters::post;
use super::world::cellmesh_shape;
use super::{act, cellmesh_cell, in_tick};
use crate::event::{cellmesh_findings, cellmesh_found};
use crate::field::group_tag;
use crate::game::{cellmesh_entity, cellmesh_type};
use crate::memory::{Buffer, Out, given, list, optional_text};
use crate::status::cellmesh_status::{self, *};
use crate::status::{Outcome, fail};
use crate::types::{Role, Types};

/// Something to look for. It meets entities where they stood after the last tick, and never the one that asks.
#[repr(C)]
pub struct cellmesh_search {
    /// Where it starts. With no size and a direction, it is a ray.
    pub shape: cellmesh_shape,
    /// Where it goes. Without this and a length it is an area, and also meets entities that have no shape.
    pub direction: [f64; 3],
    /// How far.
    pub length: f64,
    /// Has it meet entities where they stood so many seconds earlier, up to the game's `max_rewind`.
    pub rewind: f64,
    /// The name of the only kind, or group of fields, that it meets.
    pub only: *const c_char,
    /// Entities that it passes over.
    pub ignored: *const cellmesh_entity,
    /// How many, up to 64.
    pub ignored_count: usize,
    /// Has it find only the nearest so many; by default 4,096, which is the most. An effect reaches all regardless.
    pub limit: u32,
    /// Has it take no notice of the level.
    pub is_through_level: bool,
}

unsafe fn query_of(search: *const cellmesh_search, types: &Types) -> Outcome<Query> {
    let search = unsafe { given(search, "search") }?;
    let (shape, at, rotation) = search.shape.parts();
    let query = match DVec3::from(search.direction) {
        DVec3::ZERO if search.length == 0.0 => Query::area(shape, at),
        direction => Query::sweep(shape, at, direction, search.length),
    };
    if search.ignored_count > MAX_IGNORED {
        return fail(CELLMESH_INVALID, format!("a search ignores at most {MAX_IGNORED} entities"));
    }
    let ignored = unsafe { list(search.ignored, search.ignored_count, "ignored") }?;
    let query = query
        .rotated(rotation)
        .rewound(search.rewind)
        .ignoring(ignored.iter().copied().map(EntityId::from_bits));
    let query = if search.limit == 0 { query } else { query.limit(search.limit as usize) };
    let query = if search.is_through_level { query.through_level() } else { query };
    let Some(name) = (unsafe { optional_text(search.only, "only") })? else { return Ok(query) };
    let is_had =
        |&tag: &Tag| types.0.iter().any(|ty| matches!(&ty.role, Role::Kind { kind, .. } if kind.has(tag)));
    match [Tag::of(name), group_tag(name)].into_iter().find(is_had) {
        Some(tag) => Ok(foreign::only(query, tag)),
        None => fail(CELLMESH_INVALID, format!("the game has no kind or group {name:?}")),
    }
}

/// What findings point to. The wall, if there is one, is last.
#[derive(Default)]
pub(super) struct Finds {
    found: Vec<cellmesh_found>,
    structs: Buffer,
}

// SAFETY: its pointers are into its own buffer.
unsafe impl Send for Finds {}

impl Finds {
    fn push(
        &mut self,
        (entity, kind): (cellmesh_entity, cellmesh_type),
        distance: f64,
        point: DVec3,
        normal: DVec3,
    ) {
        let (point, normal) = (point.into(), normal.into());
        self.found.push(cellmesh_found {
            entity,
            kind,
            slot: u32::MAX,
            data: null(),
            distance,
            point,
            normal,
        });
    }

    fn lend(&mut self, tick: &mut EngineTick<'_>) -> cellmesh_findings {
        for found in &mut self.found {
            found.slot =
                tick.find(EntityId::from_bits(found.entity)).map_or(u32::MAX, |(subject, _)| subject.slot);
        }
        let wall = self.found.last().filter(|last| last.entity == 0);
        let count = self.found.len() - usize::from(wall.is_some());
        cellmesh_findings { found: self.found.as_ptr(), count, wall: wall.map_or(null(), std::ptr::from_ref) }
    }

    pub fn of_inquiry(
        &mut self,
        tick: &mut EngineTick<'_>,
        types: &Types,
        inquiry: &Inquiry,
    ) -> cellmesh_findings {
        self.found.clear();
        let finds = inquiry
            .finds
            .iter()
            .filter_map(|it| Some((it, types.tagged(tick.schema().kind(it.kind)?.tag, true)?)));
        let rows: Vec<_> = self.structs.rows(finds.clone().map(|(_, (_, ty))| ty.layout.size)).collect();
        for ((find, (kind, ty)), row) in finds.zip(rows) {
            ty.layout.decode((find.at, &find.record), row);
            self.push((find.id.0, kind), find.touch.distance, find.touch.point, find.touch.normal);
            self.found.last_mut().into_iter().for_each(|found| found.data = row.pointer());
        }
        inquiry.wall.iter().for_each(|wall| self.push((0, 0), wall.distance, wall.point, wall.normal));
        self.lend(tick)
    }
}

fn named(neighbour: &Neighbour<'_>, types: &Types) -> (cellmesh_entity, cellmesh_type) {
    (neighbour.id().to_bits(), types.tagged(foreign::tag_of(neighbour), true).map_or(0, |(kind, _)| kind))
}

/// Finds the other entities within a radius of where an owned one began the tick, as far as it senses. The findings last
/// until the next call of this or of cellmesh_query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_nearby(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    radius: f64,
    findings: *mut cellmesh_findings,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let out = unsafe { Out::new(findings, "findings") }?;
        act(tick, entity, |world| {
            desk.finds.found.clear();
            for each in world.nearby(radius) {
                desk.finds.push(named(&each, &desk.types), each.distance(), each.position(), DVec3::ZERO);
            }
        })?;
        out.put(desk.finds.lend(tick))
    })
}

/// Finds what a search meets within an owned entity's sense range, at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_query(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    search: *const cellmesh_search,
    findings: *mut cellmesh_findings,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let (query, out) = unsafe { (query_of(search, &desk.types)?, Out::new(findings, "findings")?) };
        act(tick, entity, |world| {
            let findings = world.query(query);
            desk.finds.found.clear();
            for each in findings.entities {
                desk.finds.push(named(&each.target, &desk.types), each.distance, each.point, each.normal);
            }
            findings
                .wall
                .iter()
                .for_each(|wall| desk.finds.push((0, 0), wall.distance, wall.point, wall.normal));
        })?;
        out.put(desk.finds.lend(tick))
    })
}

/// Starts a search of any reach. In K ticks CELLMESH_FINDINGS brings what it has met, with the message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_ask(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    search: *const cellmesh_search,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    unsafe { post((cell, entity), |types| query_of(search, types).map(Way::Ask), (message, data)) }
}

/// Sends a message to every entity that a search of any reach meets. Each is given it once, in K ticks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_affect(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    search: *const cellmesh_search,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    unsafe { post((cell, entity), |types| query_of(search, types).map(Way::Affect), (message, data)) }
}
