//! The schema as each client was told it. When a build that adds fields joins, clients keep the edition that they
//! have, and newcomers get the new one.

use std::collections::BTreeMap;

use cellmesh_wire::schema::Schema;

use crate::stream::Streamer;

/// Counts the schemas that a gateway has seen.
pub(crate) type EditionNumber = u32;

#[derive(Debug)]
pub(crate) struct Edition {
    pub schema: Schema,
    pub streamer: Streamer,
    sessions: usize,
}

#[derive(Debug)]
pub(crate) struct Editions {
    newest: (EditionNumber, Edition),
    older: BTreeMap<EditionNumber, Edition>,
}

fn edition_of(schema: &Schema) -> Edition {
    Edition { schema: schema.clone(), streamer: Streamer::new(schema), sessions: 0 }
}

impl Editions {
    pub fn new(schema: &Schema) -> Self {
        Self { newest: (0, edition_of(schema)), older: BTreeMap::new() }
    }

    pub fn offer(&mut self, schema: &Schema) {
        if self.newest.1.schema != *schema {
            let next = (self.newest.0.wrapping_add(1), edition_of(schema));
            self.older
                .extend(Some(std::mem::replace(&mut self.newest, next)).filter(|old| old.1.sessions > 0));
        }
    }

    pub fn newest(&self) -> &Edition {
        &self.newest.1
    }

    /// Counts one more session of the newest.
    pub fn join(&mut self) -> (EditionNumber, &Schema) {
        self.newest.1.sessions += 1;
        (self.newest.0, &self.newest.1.schema)
    }

    /// An older edition is dropped once no client uses it.
    pub fn leave(&mut self, number: EditionNumber) {
        self.get(number).sessions -= 1;
        self.older.retain(|_, edition| edition.sessions > 0);
    }

    pub fn get(&mut self, number: EditionNumber) -> &mut Edition {
        self.older.get_mut(&number).unwrap_or(&mut self.newest.1)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Edition> {
        self.older.values_mut().chain([&mut self.newest.1])
    }
}
