//! Handles. Each looks like a pointer and is a number that is never given twice, so a wrong one is only an error.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use crate::status::cellmesh_status::*;
use crate::status::{Outcome, cellmesh_status, fail, guard};

pub(crate) trait Handle: Send + 'static {
    const NAME: &'static str;
}

type Entry = (&'static str, Arc<dyn Any + Send + Sync>);

static TABLE: Mutex<(usize, BTreeMap<usize, Entry>)> = Mutex::new((0, BTreeMap::new()));

fn table() -> MutexGuard<'static, (usize, BTreeMap<usize, Entry>)> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn register<T: Handle>(value: T) -> *mut T {
    let (last, entries) = &mut *table();
    // Aligned, for languages that keep bits of their own in a pointer.
    *last += 16;
    entries.insert(*last, (T::NAME, Arc::new(Mutex::new(value))));
    std::ptr::without_provenance_mut(*last)
}

fn find<T: Handle>(handle: *const T) -> Outcome<Arc<Mutex<T>>> {
    if handle.is_null() {
        return fail(CELLMESH_NULL, format!("the {} is null", T::NAME));
    }
    let Some((name, value)) = table().1.get(&handle.addr()).cloned() else {
        return fail(CELLMESH_GONE, format!("the {} has been freed, or was never made", T::NAME));
    };
    value.downcast().or_else(|_| fail(CELLMESH_WRONG_KIND, format!("a {name} is given for a {}", T::NAME)))
}

pub(crate) fn lend<T: Handle, R>(handle: *const T, code: impl FnOnce(&mut T) -> Outcome<R>) -> Outcome<R> {
    match find(handle)?.try_lock() {
        Ok(mut value) => code(&mut value),
        Err(TryLockError::WouldBlock) => {
            fail(CELLMESH_WRONG_STATE, format!("another call is using the {}", T::NAME))
        }
        Err(TryLockError::Poisoned(_)) => {
            fail(CELLMESH_PANIC, format!("an earlier panic has broken the {}", T::NAME))
        }
    }
}

/// The body of a function that takes a handle.
pub(crate) fn with<T: Handle>(handle: *const T, code: impl FnOnce(&mut T) -> Outcome) -> cellmesh_status {
    guard(|| lend(handle, code))
}

/// One that a call is using is dropped when that ends.
pub(crate) fn free<T: Handle>(handle: *const T) -> cellmesh_status {
    guard(|| {
        let value = find(handle)?;
        table().1.remove(&handle.addr());
        drop(value);
        Ok(CELLMESH_OK)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Handle for u8 {
        const NAME: &'static str = "byte";
    }

    #[test]
    fn a_panic_ends_at_the_boundary_and_leaves_a_handle_that_can_only_be_freed() {
        let handle = register(1u8);
        assert_eq!(with(handle, |_| Ok(with(handle, |_| Ok(CELLMESH_OK)))), CELLMESH_WRONG_STATE);
        assert_eq!(with(handle, |_| panic!("planted")), CELLMESH_PANIC);
        let words = unsafe { std::ffi::CStr::from_ptr(crate::status::cellmesh_error()) };
        assert_eq!(words, c"cellmesh has a bug: planted");
        assert_eq!(with(handle, |_| Ok(CELLMESH_OK)), CELLMESH_PANIC);
        assert_eq!([free(handle), free(handle)], [CELLMESH_OK, CELLMESH_GONE]);
    }
}
