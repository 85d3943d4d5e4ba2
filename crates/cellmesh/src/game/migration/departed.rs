//! Entities that a migration takes out of the world, or out of space. To the others it is as if they had despawned.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::query::Purpose;
use cellmesh_wire::ties::Ties;
use cellmesh_wire::{EntityId, Tick};

use super::plan::Plans;
use super::wake;

pub fn remove(plans: &Plans<'_>, world: &mut Checkpoint) -> Result<(), String> {
    let mut placeless = BTreeSet::new();
    for entity in &world.entities {
        if plans.kind(entity.kind)?.is_none_or(|plan| plan.saved.flat.is_some() && plan.new.flat.is_none()) {
            placeless.insert(entity.id);
        }
    }
    if placeless.is_empty() {
        return Ok(());
    }
    let dropped = world.entities.extract_if(.., |entity| matches!(plans.kind(entity.kind), Ok(None)));
    let dropped: BTreeMap<_, _> = dropped.map(|entity| (entity.id, entity)).collect();
    if !dropped.is_empty() {
        tracing::warn!("{} saved entities are of kinds that the game has dropped", dropped.len());
    }
    world.entities.iter_mut().for_each(|entity| untie(entity, &placeless, world.tick));
    // What they have sent still arrives, area effects included.
    world.searches.retain(|search| {
        matches!(search.purpose, Purpose::Effect(..)) || !dropped.contains_key(&search.from)
    });
    return_letters(world, &dropped);
    Ok(())
}

fn untie(entity: &mut Entity, placeless: &BTreeSet<EntityId>, tick: Tick) {
    let Some(ties) = entity.ties.as_deref_mut() else { return };
    let (before, is_cut) =
        (ties.clone(), |other| placeless.contains(&other) || placeless.contains(&entity.id));
    ties.mount.take_if(|mount| is_cut(mount.carrier));
    ties.boarding.take_if(|boarding| is_cut(boarding.0.carrier));
    ties.riders.retain(|&rider| !is_cut(rider));
    if *ties != before {
        entity.ties.take_if(|ties| **ties == Ties::default());
        wake(entity, tick);
    }
}

/// Sends back, once each, the offers and messages that the dropped had not handled. An offer that one has accepted must
/// not come back: its reply is on its way.
fn return_letters(world: &mut Checkpoint, dropped: &BTreeMap<EntityId, Entity>) {
    let in_flight: Vec<_> = world.letters.extract_if(.., |letter| dropped.contains_key(&letter.to)).collect();
    let (mut seen, far) = (BTreeSet::new(), world.schema.rules.far());
    for letter in dropped.values().flat_map(|entity| entity.inbox.iter().cloned()).chain(in_flight) {
        let (source, due) = (letter.source(), letter.due.max(world.tick) + far);
        let is_handled =
            dropped.get(&letter.to).and_then(|target| target.handled.get(&source)) >= Some(&letter.stamp);
        if !is_handled
            && !dropped.contains_key(&letter.from)
            && seen.insert((letter.to, source, letter.stamp))
        {
            world.letters.extend(letter.returned(due));
        }
    }
}
