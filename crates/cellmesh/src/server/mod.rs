//! Running a world from your own program: all of it with [`Mesh`], or one cell inside an engine's loop with [`Cell`].

mod access;
mod cell;
mod clerk;
mod driver;
pub(crate) mod engine_cell;
mod gateway;
mod gateway_threads;
mod herald;
pub(crate) mod host;
mod inspector;
mod keeper;
pub(crate) mod logs;
mod master;
mod mesh;
mod metrics;
mod provisioner;
mod recruits;
mod standby;
mod status;

pub(crate) use self::access::Access;
pub(crate) use self::cell::DRAIN_PATIENCE;
pub use self::cell::{Cell, CellBuilder, CellTick};
pub(crate) use self::driver::{NodeOptions, Stop, bind_tcp};
pub(crate) use self::gateway_threads::{GatewayNode, GatewayPort};
pub(crate) use self::keeper::Keeping;
pub(crate) use self::master::MasterNode;
pub use self::mesh::{Mesh, MeshBuilder};
pub(crate) use self::provisioner::Provisioner;
pub(crate) use self::recruits::Recruits;
pub use self::status::{CellStatus, Status, ZoneStatus};
use crate::Error;
pub use crate::game::{Engine, Scene, Turn};

/// Where nodes join a master that is told nothing else.
pub(crate) const DEFAULT_MASTER: &str = "127.0.0.1:4702";
/// What admits cells to `dev --cells 0` while no secret is set. It then listens only on loopback.
pub(crate) const LOCAL_SECRET: &str = "a mesh on one machine";

/// The most cells, and the most gateways, that one process starts.
const MAX_LOCAL_NODES: usize = 256;

pub(crate) fn fresh_seed() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}

/// Fails unless cells can come and go as `scaling` says, on one machine if `is_local`.
pub(crate) fn check_scaling(scaling: Option<cellmesh_master::Scaling>, is_local: bool) -> Result<(), Error> {
    match scaling.map(|scaling| (scaling.least, scaling.most)) {
        Some((least, most)) if most < least => {
            Err(Error::new(format!("the most cells, {most}, are fewer than the {least} to begin with")))
        }
        Some((_, most)) if is_local && most > MAX_LOCAL_NODES => {
            Err(Error::new(format!("one machine runs at most {MAX_LOCAL_NODES} cells")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn check_node_counts(cells: usize, gateways: usize) -> Result<(), Error> {
    match (cells, gateways) {
        (0..=MAX_LOCAL_NODES, 1..=MAX_LOCAL_NODES) => Ok(()),
        _ => Err(Error::new(format!(
            "one process runs at most {MAX_LOCAL_NODES} cells, and 1 to as many gateways"
        ))),
    }
}
