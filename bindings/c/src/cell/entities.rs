//! Reading, writing and making entities.

use std::ffi::{c_char, c_void};

use cellmesh::EntityId;
use cellmesh::binding::wire::schema::{Audience, Scalar};
use cellmesh::binding::wire::{Reader, Tag, put_sized, record};
use cellmesh::binding::{EngineTick, foreign};

use super::{act, cellmesh_cell, in_tick};
use crate::game::{BLOB, cellmesh_entity, cellmesh_type};
use crate::memory::{Out, Row, list, optional_text};
use crate::status::cellmesh_status::{self, *};
use crate::status::{OrStatus, Outcome, each_entity, fail};
use crate::types::Types;

const BLOB_TAG: Tag = Tag::of(BLOB);

/// Reads so many entities of a kind into `values`, which are `stride` bytes apart, or by default side by side. Each is the
/// kind's struct, or if `field` is not null, that field alone. A ghost is as it stood after the last tick, with blanks for
/// what other cells may not read. If some fail, the rest are still read, and the error is that of the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_read(
    cell: *mut cellmesh_cell,
    kind: cellmesh_type,
    field: *const c_char,
    entities: *const cellmesh_entity,
    count: usize,
    values: *mut c_void,
    stride: usize,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| unsafe {
        let ty = desk.types.kind(kind)?;
        let layout = ty.layout_of(optional_text(field, "field")?)?;
        let ids = list(entities, count, "entities")?;
        each_entity(ids, Row::all(values, (count, layout.size, stride))?, |index, id, row| {
            tick.fetch_ahead(ids, index);
            layout.decode(tick.read(id, ty.tag)?, row);
            Ok(())
        })
    })
}

/// Writes owned entities, likewise. One that is not written stays as it is, and costs nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_write(
    cell: *mut cellmesh_cell,
    kind: cellmesh_type,
    field: *const c_char,
    entities: *const cellmesh_entity,
    count: usize,
    values: *const c_void,
    stride: usize,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| unsafe {
        let ty = desk.types.kind(kind)?;
        let layout = ty.layout_of(optional_text(field, "field")?)?;
        let ids = list(entities, count, "entities")?;
        each_entity(ids, Row::all(values, (count, layout.size, stride))?, |index, id, row| {
            tick.fetch_ahead(ids, index);
            layout.merge(row, tick.write(id, ty.tag)?, &mut desk.record)
        })
    })
}

/// An owned entity's kind, and the most bytes in its blob.
fn blob_of(tick: &mut EngineTick<'_>, types: &Types, id: EntityId) -> Outcome<(Tag, usize)> {
    let (subject, true) = tick.find(id)? else { return Err(cellmesh::binding::Fault::NotOwned(id).into()) };
    let fields = types.tagged(subject.kind, true).map_or(&[][..], |(_, ty)| ty.fields());
    match fields
        .iter()
        .find(|it| (it.tag, it.audience) == (BLOB_TAG, Audience::Private))
        .map(|it| &it.ty.scalar)
    {
        Some(&Scalar::Bytes(most)) => Ok((subject.kind, most as usize)),
        _ => fail(CELLMESH_WRONG_KIND, format!("the kind of entity {id} has no `blob_size`")),
    }
}

/// Copies an owned entity's blob into `bytes`, which has room for `capacity`. Gives its size, also if that is too much,
/// unless `size` is null. A new entity's is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_read_blob(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    bytes: *mut c_void,
    capacity: usize,
    size: *mut usize,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| unsafe {
        let id = EntityId::from_bits(entity);
        let (kind, _) = blob_of(tick, &desk.types, id)?;
        let blob = record::find(tick.read(id, kind)?.1, BLOB_TAG)
            .and_then(|it| Reader(it).sized())
            .unwrap_or_default();
        Out::optional(size).put(blob.len())?;
        if blob.len() > capacity {
            return fail(
                CELLMESH_INVALID,
                format!("the blob has {} bytes, and there is room for {capacity}", blob.len()),
            );
        } else if !blob.is_empty() {
            Row::new(bytes, capacity, "bytes")?.put(0, blob);
        }
        Ok(CELLMESH_OK)
    })
}

/// Replaces an owned entity's blob: state of your own that is handed over, backed up and saved with it. No notice comes
/// before a handover or a crash, so write it whenever it changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_write_blob(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    bytes: *const c_void,
    size: usize,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let id = EntityId::from_bits(entity);
        let (kind, most) = blob_of(tick, &desk.types, id)?;
        if size > most {
            return fail(CELLMESH_INVALID, format!("the blob has {size} bytes, and its kind allows {most}"));
        }
        let (blob, (_, record)) = (unsafe { list(bytes.cast(), size, "bytes") }?, tick.write(id, kind)?);
        desk.record.clear();
        for entry in record::entries(record) {
            match entry.tag {
                BLOB_TAG => {
                    record::push(&mut desk.record, BLOB_TAG, Audience::Private, |out| put_sized(out, blob))
                }
                _ => desk.record.extend_from_slice(entry.whole),
            }
        }
        record.clone_from(&desk.record);
        Ok(CELLMESH_OK)
    })
}

/// Makes an entity, and gives its id unless `entity` is null. Make no object for it: CELLMESH_CREATE comes in the next tick
/// if its sense range lies within its parent's, and otherwise K ticks later, perhaps to another cell. The parent is an owned
/// entity, or 0 in the tick of CELLMESH_FOUNDING.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_spawn(
    cell: *mut cellmesh_cell,
    parent: cellmesh_entity,
    kind: cellmesh_type,
    data: *const c_void,
    entity: *mut cellmesh_entity,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| unsafe {
        let (tag, at, record) = desk.types.kind(kind)?.newborn(data)?;
        let id = match parent {
            0 => tick.plant(tag, at, record).or_status(CELLMESH_WRONG_STATE)?,
            _ => act(tick, parent, |world| foreign::spawn(world, tag, at, record))?
                .or_status(CELLMESH_INVALID)?,
        };
        Out::optional(entity).put(id.to_bits())
    })
}
