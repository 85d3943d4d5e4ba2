//! Which games can run among hosts.

use cellmesh_host::audit::Court;
use cellmesh_host::keys::{Foundation, Notary};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::service::DESK;

use super::{Game, Runner, Timing};
use crate::Error;

impl Game {
    /// Its schema, unless it needs what only a cluster has.
    pub(crate) fn cooperative_schema(&self) -> Result<Schema, Error> {
        let schema = self.schema()?;
        let obstacles = [
            (self.engine.is_some() || !self.foreign.kinds.is_empty(), "an engine, whose state no log has"),
            (self.has_zones(), "zones, which need a master"),
            (schema.kind_index(DESK).is_some(), "a service, which needs a master"),
        ];
        match obstacles.into_iter().find(|each| each.0) {
            Some((_, obstacle)) => {
                Err(Error::new(format!("`{}` cannot be a cooperative world: it has {obstacle}", self.name())))
            }
            None => Ok(schema),
        }
    }

    /// The schema, if this is the game of a world.
    pub(crate) fn schema_for(&self, world: &Foundation) -> Result<Schema, Error> {
        let schema = self.cooperative_schema()?;
        world.recipe.check(&schema).map_err(Error::new)?;
        Ok(schema)
    }

    /// What judges that world's hosts.
    pub(crate) fn court(&self, world: &Foundation, notary: Notary) -> Result<Court, Error> {
        let schema = self.schema_for(world)?;
        let runner = Runner::new(self, &schema, Timing::Replay);
        Ok(Court::new(world.clone(), schema, Box::new(runner), notary))
    }
}
