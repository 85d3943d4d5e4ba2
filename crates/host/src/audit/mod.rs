//! Holding hosts to their word.
//!
//! | file | its job |
//! |---|---|
//! | `evidence` | what convicts a host, in a form that anyone can check |
//! | `court` | replaying a segment, and holding statements against it |
//! | `witness` | what a running host keeps of its wards |
//! | `suspicion` | what looks like loss, and so can only be flagged |
//! | `inquest` | all of that over a collection of logs |
//! | `replay` | one cell's log, tick by tick, for debugging |

mod court;
mod evidence;
mod inquest;
mod replay;
pub(crate) mod suspicion;
pub(crate) mod witness;

pub use self::court::{Case, Court, Ruling};
pub(crate) use self::court::{Matter, Outcome};
pub(crate) use self::evidence::Proof;
pub use self::evidence::{Charge, Conviction, Evidence};
pub use self::inquest::{Findings, Inquest};
pub use self::replay::{Replay, Step};
