//! How a call ends, and the guard that no panic gets past.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cellmesh::EntityId;
use cellmesh::binding::Fault;

use self::cellmesh_status::*;
use crate::memory::{Row, c_string};

/// How a call has ended. Errors are negative.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum cellmesh_status {
    /// It has done what was asked.
    CELLMESH_OK = 0,
    /// There is no event, or no tick yet.
    CELLMESH_NOTHING = 1,
    /// The cell has been drained or has stopped, and will run no more ticks.
    CELLMESH_FINISHED = 2,
    /// A pointer or a handle is null.
    CELLMESH_NULL = -1,
    /// A handle has been freed, or an entity destroyed, or neither ever was.
    CELLMESH_GONE = -2,
    /// A handle, a type or an entity is of another kind than the call needs.
    CELLMESH_WRONG_KIND = -3,
    /// The entity is a ghost.
    CELLMESH_NOT_OWNED = -4,
    /// A value or a declaration is unsound.
    CELLMESH_INVALID = -5,
    /// The call cannot be made now: outside a tick, say, or while another is using the handle.
    CELLMESH_WRONG_STATE = -6,
    /// The mesh cannot be reached, has refused, or has ended the visit.
    CELLMESH_DISCONNECTED = -7,
    /// The library has a bug. The handle can then only be freed.
    CELLMESH_PANIC = -8,
}

#[derive(Debug)]
pub(crate) struct Failure(pub cellmesh_status, pub String);

pub(crate) type Outcome<T = cellmesh_status> = Result<T, Failure>;

pub(crate) fn fail<T>(status: cellmesh_status, cause: impl Display) -> Outcome<T> {
    Err(Failure(status, cause.to_string()))
}

pub(crate) trait OrStatus<T> {
    fn or_status(self, status: cellmesh_status) -> Outcome<T>;
}

impl<T> OrStatus<T> for Result<T, cellmesh::Error> {
    fn or_status(self, status: cellmesh_status) -> Outcome<T> {
        self.or_else(|error| fail(status, error))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let status = match fault {
            Fault::Unknown(_) => CELLMESH_GONE,
            Fault::WrongKind(_) => CELLMESH_WRONG_KIND,
            Fault::NotOwned(_) => CELLMESH_NOT_OWNED,
        };
        Self(status, fault.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs code, and gives the words of its panic.
pub(crate) fn contain<R>(code: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|payload| {
        let words =
            payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        words.unwrap_or("a panic").to_owned()
    })
}

/// The body of every function that can fail.
pub(crate) fn guard(call: impl FnOnce() -> Outcome) -> cellmesh_status {
    let outcome =
        contain(call).unwrap_or_else(|words| fail(CELLMESH_PANIC, format!("cellmesh has a bug: {words}")));
    outcome.unwrap_or_else(|Failure(status, cause)| {
        // A thread that is ending has nowhere to keep it.
        _ = LAST_ERROR.try_with(|last| last.replace(c_string(&cause)));
        status
    })
}

/// Does something for each entity and its struct. One that fails does not keep the rest from being done.
#[inline]
pub(crate) fn each_entity(
    entities: &[u64],
    rows: impl Iterator<Item = Row>,
    mut code: impl FnMut(usize, EntityId, Row) -> Outcome<()>,
) -> Outcome {
    let mut outcome = Ok(CELLMESH_OK);
    for (index, (&id, row)) in entities.iter().zip(rows).enumerate() {
        if let (Err(Failure(status, cause)), Ok(_)) = (code(index, EntityId::from_bits(id), row), &outcome) {
            outcome = fail(status, format!("at index {index}: {cause}"));
        }
    }
    outcome
}

/// Why the last call that failed on this thread did. It lasts until another fails.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_error() -> *const c_char {
    LAST_ERROR.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
