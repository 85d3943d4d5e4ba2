//! Internal to cellmesh: a member of a cooperative world. docs/cooperative.md says what it promises.
//!
//! A [`Host`] holds one cell and one gateway, and stands in for their master. Like them it has no sockets, threads or clock.
//!
//! | folder or file | its job |
//! |---|---|
//! | `host` | the state machine, which joins all the others |
//! | `keys`, `statement` | who may say what, and what can be held against them |
//! | `link`, `words` | sealed datagrams between two hosts, and what is in them |
//! | `applicant`, `members`, `clock` | getting in, who is up, and what time it is |
//! | `ring` | the directory: ranges, routes, and what is stored in a range |
//! | `beacons`, `audience`, `view`, `placement` | own entities' places, who gets them, others' entities, who owns which |
//! | `machine`, `log` | the cell as a function of its log |
//! | `audit` | witnesses, the replay, evidence and suspicion |

mod applicant;
mod audience;
pub mod audit;
mod beacons;
mod cheat;
mod clock;
mod dice;
mod host;
pub mod keys;
mod link;
pub mod log;
mod machine;
mod members;
mod placement;
mod ring;
mod statement;
mod view;
mod words;

pub use applicant::{Applicant, Welcome};
pub use cheat::Cheat;
pub use host::{Event, Figures, Host, Probe, Setup, is_directory_whole};
pub use link::{HEADER_BYTES, MAX_PACKET_BYTES, Traffic};
pub use members::MAX_HOSTS;
pub use statement::{Grounds, Signed};
