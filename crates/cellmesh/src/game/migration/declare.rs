//! What a game says of how it has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cellmesh_wire::Tag;
use cellmesh_wire::schema::Schema;
use glam::DVec3;

use super::Saved;
use crate::__private::{Fields, from_record};
use crate::{Error, Game, Message, Request, State};

const FIRST_VERSION: u32 = 1;
/// The name of a fact. Saved worlds have it, so it can never be reworded.
const VERSION_FACT: &str = "the game's version";

/// Likewise. A reply travels without its type, which only this tells.
fn reply_fact(request: &str) -> String {
    format!("the reply to `{request}`")
}

fn fact<'a>(schema: &'a Schema, name: &str) -> Option<&'a str> {
    schema.facts.iter().find(|fact| fact.0 == name).map(|fact| &*fact.1)
}

pub fn version_of(schema: &Schema) -> u32 {
    fact(schema, VERSION_FACT).and_then(|version| version.parse().ok()).unwrap_or(FIRST_VERSION)
}

/// The name of the type with which an offer is accepted.
pub fn reply_to<'a>(schema: &'a Schema, request: &str) -> Option<&'a str> {
    fact(schema, &reply_fact(request))
}

type Rewrite = dyn Fn(&Saved<'_>, &mut DVec3, &mut Vec<u8>) -> Result<(), Error> + Send + Sync;

#[derive(Clone)]
pub struct Hook {
    /// The kind, group or message type that it is for.
    pub target: (Tag, &'static str),
    pub is_for_message: bool,
    /// It runs on what an earlier version has saved.
    pub version: u32,
    pub rewrite: Arc<Rewrite>,
}

#[derive(Clone, Default)]
pub struct Changes {
    renames: BTreeMap<String, String>,
    dropped: BTreeSet<String>,
    /// In order of version.
    pub(super) hooks: Vec<Hook>,
}

impl Changes {
    /// A name, then those that it was given in turn. Renames may go in a circle.
    pub(super) fn names<'a>(&'a self, saved: &'a str) -> impl Iterator<Item = &'a str> {
        let next = |name: &&str| self.renames.get(*name).map(String::as_str);
        std::iter::successors(Some(saved), next).take(1 + self.renames.len())
    }

    /// The names from which something has been renamed.
    pub(super) fn former_names(&self) -> impl Iterator<Item = &str> {
        self.renames.keys().map(String::as_str)
    }

    pub(super) fn drops(&self, name: &str) -> bool {
        self.names(name).any(|name| self.dropped.contains(name))
    }

    /// A hook that would never run, or run at every restart.
    pub fn find_mistake(&self, schema: &Schema) -> Option<String> {
        let present = version_of(schema);
        self.hooks.iter().find_map(|&Hook { target: (tag, name), is_for_message, version, .. }| {
            let is_declared = match is_for_message {
                true => schema.message(tag).is_some(),
                false => schema.kinds.iter().any(|kind| kind.has(tag)),
            };
            if !is_declared {
                Some(format!("`{name}` has a migration, and the game does not declare it"))
            } else if version <= FIRST_VERSION {
                Some(format!("`{name}` has a migration to version {version}, and there is no version before that"))
            } else {
                (version > present).then(|| {
                    format!("`{name}` has a migration to version {version}, and the game's `.version()` is {present}")
                })
            }
        })
    }
}

impl Game {
    /// The game's own version, which is saved with its worlds: 1 or more, and 1 by default. Raise it for each
    /// [migration](Self::migrate). A world that a higher version has saved is refused, and so is a cell with another.
    pub fn version(mut self, version: u32) -> Self {
        self.facts.retain(|fact| fact.0 != VERSION_FACT);
        match version {
            0 => self.mistaken("its version is 0; the first is 1".into()),
            FIRST_VERSION => self,
            _ => self.with_fact(VERSION_FACT.into(), version.to_string()),
        }
    }

    /// Says that a kind, a group, a message type or an enum's variant that saved worlds know as `old` is now `new`.
    /// Names are in snake case, as in dumps. It has no effect where there still is an `old`.
    ///
    /// A field is renamed with `#[field(was = "old")]`. See [the guide](crate::guide::saving).
    pub fn renamed(mut self, old: &str, new: &str) -> Self {
        match self.changes.renames.insert(old.into(), new.into()).filter(|other| other != new) {
            Some(other) => self.mistaken(format!("`{old}` is renamed to both `{other}` and `{new}`")),
            None => self,
        }
    }

    /// Lets a saved world lose what the game no longer has a place for: the entities of a removed kind, or the messages
    /// and offers of a removed type. With `"kind.field"`, that field is blank wherever its saved value does not fit.
    pub fn dropped(mut self, name: &str) -> Self {
        self.changes.dropped.insert(name.into());
        self
    }

    /// Rewrites each entity of a kind, or with a group, in a world that was saved before a [version](Self::version).
    /// The hook gets the entity as it was saved, and as it is with all that carries over by itself. An error refuses the
    /// world. Hooks run in order of version.
    pub fn migrate<S: State>(
        self,
        version: u32,
        hook: impl Fn(&Saved<'_>, &mut S) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        self.hook(Hook { target: (S::TAG, S::NAME), is_for_message: false, version, rewrite: typed(hook) })
    }

    /// Likewise for each saved message of a type: timers, offers, replies and all that was under way.
    pub fn migrate_message<M: Message>(
        self,
        version: u32,
        hook: impl Fn(&Saved<'_>, &mut M) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        self.hook(Hook { target: (M::TAG, M::NAME), is_for_message: true, version, rewrite: typed(hook) })
    }

    fn hook(mut self, hook: Hook) -> Self {
        self.changes.hooks.push(hook);
        self.changes.hooks.sort_by_key(|hook| hook.version);
        self
    }

    /// Has saved worlds say which type a request's replies have.
    pub(in crate::game) fn noting_reply<R: Request>(self) -> Self {
        self.noting_reply_named(R::NAME, <R::Reply as Message>::NAME)
    }

    pub(in crate::game) fn noting_reply_named(self, request: &str, reply: &str) -> Self {
        self.with_fact(reply_fact(request), reply.into())
    }
}

/// A group's hook leaves the other fields as they are.
fn typed<T: Fields>(
    hook: impl Fn(&Saved<'_>, &mut T) -> Result<(), Error> + Send + Sync + 'static,
) -> Arc<Rewrite> {
    Arc::new(move |saved, at, fields| {
        let mut state: T = from_record(*at, fields);
        hook(saved, &mut state)?;
        crate::game::runner::merge(&state, (at, fields), &mut Vec::new());
        Ok(())
    })
}
