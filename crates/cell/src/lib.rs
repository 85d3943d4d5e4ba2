//! Internal to cellmesh: the cell's state machine. It keeps the contract and holds no game code.
//!
//! Whoever runs the game drives it: [`Cell::begin_tick`], then [`Cell::next_join`] and [`Cell::next_turn`] until
//! they give nothing, then [`Cell::end_tick`].

mod backups;
mod cell;
mod directory;
mod geometry;
mod holders;
mod homes;
pub mod hosted;
mod interest;
pub mod journal;
mod ledger;
mod level;
mod load;
mod mailbox;
mod outbox;
mod pace;
mod placement;
mod population;
mod post;
mod publisher;
mod scene;
mod senses;
mod strain;
mod turn;
mod wards;
mod worldwide;
mod zone;

pub use cell::{Call, Cell, Equipment, Logic};
pub use cellmesh_wire::letter::{Mail, Occasion};
pub use level::Level;
pub use population::FETCHED_TOGETHER;
pub use publisher::{Empty, Listing, Publisher};
pub use scene::Scene;
pub use senses::{Sensed, Senses};
pub use turn::{Job, MAX_DEEDS_PER_TURN, Turn};
pub use zone::{Admission, Hearers, Join, Newborn};
