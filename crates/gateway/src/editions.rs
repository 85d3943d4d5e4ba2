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
}

#[derive(Debug)]
pub(crate) struct Editions {
    newest: (EditionNumber, Edition),
    older: BTreeMap<EditionNumber, Edition>,
}

fn edition_of(schema: &Schema) -> Edition {
    Edition { schema: schema.clone(), streamer: Streamer::new(schema) }
}

impl Editions {
    pub fn new(schema: &Schema) -> Self {
        Self { newest: (0, edition_of(schema)), older: BTreeMap::new() }
    }

    pub fn offer(&mut self, schema: &Schema) {
        if self.newest.1.schema != *schema {
            let next = (self.newest.0.wrapping_add(1), edition_of(schema));
            self.older.extend([std::mem::replace(&mut self.newest, next)]);
        }
    }

    pub fn newest(&self) -> EditionNumber {
        self.newest.0
    }

    pub fn get(&mut self, number: EditionNumber) -> &mut Edition {
        self.older.get_mut(&number).unwrap_or(&mut self.newest.1)
    }

    /// The newest, and the older ones that some client still has. The rest are dropped.
    pub fn in_use(&mut self, is_used: impl Fn(EditionNumber) -> bool) -> impl Iterator<Item = &mut Edition> {
        self.older.retain(|&number, _| is_used(number));
        self.older.values_mut().chain([&mut self.newest.1])
    }
}
