//! Whether two builds of a game can run one world: they may differ only in fields that one of them lacks.

use super::check::require;
use super::{Field, Rules, Schema, SchemaError};
use crate::Tag;

impl Schema {
    /// The world's schema with the fields that a joining build adds, or the first difference that bars it.
    pub fn merged_with(&self, joiner: &Self) -> Result<Self, SchemaError> {
        same("the game", &self.name, &joiner.name)?;
        let mut names: Vec<&str> = self.facts.iter().chain(&joiner.facts).map(|(name, _)| &**name).collect();
        // A setting that differs explains whatever else does.
        names.sort_unstable_by_key(|&name| (!name.starts_with("the setting"), name));
        for name in names {
            let value = |schema: &Self| {
                schema.facts.iter().find(|fact| fact.0 == name).map_or("absent".into(), |fact| fact.1.clone())
            };
            same(name, &value(self), &value(joiner))?;
        }
        same_rules(&self.rules, &joiner.rules)?;
        require(self.occluders == joiner.occluders, || "this node's occluders are not the world's".into())?;
        let kinds = |schema: &Self| schema.kinds.iter().map(|kind| kind.name.clone()).collect::<Vec<_>>();
        same("the list of kinds", &kinds(self), &kinds(joiner))?;
        let messages = |schema: &Self| {
            let mut names: Vec<_> = schema.messages.iter().map(|message| message.name.clone()).collect();
            names.sort();
            names
        };
        same("the list of message types", &messages(self), &messages(joiner))?;
        let input =
            |schema: &Self| schema.input.and_then(|tag| schema.message(tag)).map(|ty| ty.name.clone());
        same("the input's type", &input(self), &input(joiner))?;

        let mut merged = self.clone();
        for (ours, theirs) in merged.kinds.iter_mut().zip(&joiner.kinds) {
            let owner = format!("kind `{}`", ours.name);
            if let Some((ours, theirs)) = ours.body.zip(theirs.body) {
                same(&format!("the sense of {owner}"), &ours.sense, &theirs.sense)?;
                same(&format!("the max_speed of {owner}"), &ours.max_speed, &theirs.max_speed)?;
                same(&format!("the radius of {owner}"), &ours.solid.radius, &theirs.solid.radius)?;
            }
            same(&format!("the body of {owner}"), &ours.body, &theirs.body)?;
            same(&format!("who sees {owner}"), &ours.sight, &theirs.sight)?;
            merge_fields(&owner, &mut ours.fields, &theirs.fields)?;
            let added: Vec<_> = theirs.groups.iter().filter(|group| !ours.groups.contains(group)).collect();
            ours.groups.extend(added);
        }
        for ours in &mut merged.messages {
            let owner = format!("message `{}`", ours.name);
            let theirs =
                joiner.message(ours.tag).ok_or_else(|| SchemaError(format!("{owner} has another tag")))?;
            same(&format!("whether players may send {owner}"), &ours.from_players, &theirs.from_players)?;
            same(&format!("the delivery of {owner}"), &ours.delivery, &theirs.delivery)?;
            same(&format!("the priority of {owner}"), &ours.priority, &theirs.priority)?;
            merge_fields(&owner, &mut ours.fields, &theirs.fields)?;
        }
        merged.check()?;
        Ok(merged)
    }
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, world: &T, joiner: &T) -> Result<(), SchemaError> {
    require(world == joiner, || format!("{what} is {world:?} in the world and {joiner:?} in this node"))
}

fn same_rules(world: &Rules, joiner: &Rules) -> Result<(), SchemaError> {
    let Rules {
        tick_rate,
        update_every,
        far_ticks,
        flat,
        view_range,
        spectator_teams,
        budget_bytes_per_s,
        bounds,
        rewind_ticks,
        group_radius,
        grace_ms,
    } = world;
    same("the tick rate", tick_rate, &joiner.tick_rate)?;
    same("the number of ticks per update", update_every, &joiner.update_every)?;
    same("the number of far ticks", far_ticks, &joiner.far_ticks)?;
    same("whether the zone is flat", flat, &joiner.flat)?;
    same("the view range", view_range, &joiner.view_range)?;
    same("the spectators' teams", spectator_teams, &joiner.spectator_teams)?;
    same("the budget", budget_bytes_per_s, &joiner.budget_bytes_per_s)?;
    same("the number of ticks that a query can be rewound by", rewind_ticks, &joiner.rewind_ticks)?;
    same("the group radius", group_radius, &joiner.group_radius)?;
    same("the grace in milliseconds", grace_ms, &joiner.grace_ms)?;
    let [ours, theirs] =
        [bounds, &joiner.bounds].map(|it| it.map_or("none".into(), |(low, high)| format!("{low} to {high}")));
    require(*bounds == joiner.bounds, || {
        format!("the bounds are {ours} in the world and {theirs} in this node")
    })
}

fn merge_fields(owner: &str, ours: &mut Vec<Field>, theirs: &[Field]) -> Result<(), SchemaError> {
    for field in theirs {
        match ours.iter_mut().find(|known| known.tag == field.tag) {
            Some(known) => {
                require(known.ty == field.ty, || {
                    let (name, ours, theirs) = (&field.name, &known.ty, &field.ty);
                    format!(
                        "the type of `{name}` in {owner} is {ours} in the world and {theirs} in this node"
                    )
                })?;
                same(
                    &format!("the audience of `{}` in {owner}", field.name),
                    &known.audience,
                    &field.audience,
                )?;
                // A tag that is not its name's is that of a name that the field once had.
                if Tag::of(&field.name) != field.tag {
                    known.name.clone_from(&field.name);
                }
            }
            None => ours.push(field.clone()),
        }
    }
    Ok(())
}
