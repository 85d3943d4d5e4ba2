//! The Bevy entities that stand for the mesh's, on a cell or a client.

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use cellmesh::__private::from_record;
use cellmesh::binding::wire::Tag;
use cellmesh::binding::{Change, Subject};
use cellmesh::{DVec3, EntityId, State};

/// An entity's id: the same on every cell and client, for its whole life. Fields and messages name entities by this, as a
/// Bevy `Entity` means nothing elsewhere.
#[derive(Component, Clone, Copy, Debug, PartialEq)]
#[component(immutable)]
#[non_exhaustive]
pub struct MeshId(pub EntityId);

/// Marks an entity that another cell owns, or on a client, every one but its own. Read it, and send it messages.
#[derive(Component, Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Ghost;

/// Finds the Bevy entity for an id.
#[derive(Resource, Default)]
pub struct MeshEntities(pub(crate) BTreeMap<EntityId, (Entity, Tag)>);

impl MeshEntities {
    /// The entity, if it is here.
    pub fn get(&self, id: EntityId) -> Option<Entity> {
        self.0.get(&id).map(|known| known.0)
    }
}

/// A component that holds some of a kind's fields.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub kind: Tag,
    insert: fn(&mut EntityWorldMut<'_>, DVec3, &[u8]),
}

impl Part {
    pub fn of<T: State, C: State + Component>() -> Self {
        Self { kind: T::TAG, insert: |entity, at, record| _ = entity.insert(from_record::<C>(at, record)) }
    }
}

/// Gives an entity its components as they stand in a state, unless the game has despawned it.
pub(crate) fn refresh(
    world: &mut World,
    parts: &[Part],
    (entity, kind): (Entity, Tag),
    (at, record): (DVec3, &[u8]),
) {
    for part in parts.iter().filter(|part| part.kind == kind) {
        // An observer of the part before may have despawned it.
        if let Ok(mut entity) = world.get_entity_mut(entity) {
            (part.insert)(&mut entity, at, record);
        }
    }
}

/// Does what a change says. `state` is the entity's, if it can be read.
pub(crate) fn apply(
    world: &mut World,
    parts: &[Part],
    (change, subject): (Change, Subject),
    state: Option<(DVec3, &[u8])>,
) {
    if change == Change::Create && parts.iter().any(|part| part.kind == subject.kind) {
        let entity = world.spawn((MeshId(subject.id), Ghost)).id();
        world.resource_mut::<MeshEntities>().0.insert(subject.id, (entity, subject.kind));
    }
    let Some(entity) = world.resource::<MeshEntities>().get(subject.id) else { return };
    if let Some(state) = state.filter(|_| matches!(change, Change::Create | Change::Promote | Change::Update))
    {
        refresh(world, parts, (entity, subject.kind), state);
    }
    if change == Change::Destroy {
        world.resource_mut::<MeshEntities>().0.remove(&subject.id);
    }
    match (change, world.get_entity_mut(entity)) {
        (Change::Promote, Ok(mut entity)) => _ = entity.remove::<Ghost>(),
        (Change::Demote, Ok(mut entity)) => _ = entity.insert(Ghost),
        (Change::Destroy, Ok(entity)) => entity.despawn(),
        _ => {}
    }
}

impl MeshEntities {
    /// Two plugins with one of these would despawn each other's entities.
    pub(crate) fn claim(app: &mut bevy_app::App) {
        assert!(!app.world().contains_resource::<Self>(), "a cell and a client need an App each");
        app.init_resource::<Self>();
    }
}
