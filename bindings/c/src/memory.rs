//! The caller's memory. Each constructor here takes the caller's word for what a pointer points to.

use cellmesh::DVec3;
use std::ffi::{CStr, CString, c_char, c_void};

use crate::status::cellmesh_status::*;
use crate::status::{Failure, Outcome, fail};

fn null(what: &str) -> Failure {
    Failure(CELLMESH_NULL, format!("`{what}` is null"))
}

pub(crate) unsafe fn given<'a, T>(pointer: *const T, what: &str) -> Outcome<&'a T> {
    unsafe { pointer.as_ref() }.ok_or_else(|| null(what))
}

pub(crate) unsafe fn list<'a, T>(pointer: *const T, count: usize, what: &str) -> Outcome<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null(what)),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            fail(CELLMESH_INVALID, format!("`{what}` is too long"))
        }
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

pub(crate) unsafe fn optional_text<'a>(pointer: *const c_char, what: &str) -> Outcome<Option<&'a str>> {
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_str());
    text.transpose().or_else(|_| fail(CELLMESH_INVALID, format!("`{what}` is not UTF-8")))
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char, what: &str) -> Outcome<&'a str> {
    unsafe { optional_text(pointer, what) }?.ok_or_else(|| null(what))
}

pub(crate) unsafe fn point(parts: *const f64, what: &str) -> Outcome<DVec3> {
    let point = DVec3::from(*unsafe { given(parts.cast::<[f64; 3]>(), what) }?);
    if point.is_finite() { Ok(point) } else { fail(CELLMESH_INVALID, format!("`{what}` is {point}")) }
}

/// It is no longer than the text, for which the caller may have just enough room.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "?")).unwrap_or_default()
}

/// Where a result goes. What is there may never have been written.
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub unsafe fn new(pointer: *mut T, what: &str) -> Outcome<Self> {
        if pointer.is_null() { Err(null(what)) } else { Ok(Self(pointer)) }
    }

    /// For a result that the caller need not want.
    pub unsafe fn optional(pointer: *mut T) -> Self {
        Self(pointer)
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn put(&self, value: T) -> Outcome {
        if self.is_wanted() {
            // SAFETY: the constructor's caller has vouched for it.
            unsafe { self.0.write(value) };
        }
        Ok(CELLMESH_OK)
    }
}

/// One of the caller's structs. Only its declared members are touched, as the rest may be padding.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    start: *mut u8,
    size: usize,
}

impl Row {
    /// One without members can be null.
    pub unsafe fn new(pointer: *const c_void, size: usize, what: &str) -> Outcome<Self> {
        if pointer.is_null() && size > 0 {
            Err(null(what))
        } else {
            Ok(Self { start: pointer.cast_mut().cast(), size })
        }
    }

    /// So many of them, `stride` bytes apart.
    pub unsafe fn all(
        pointer: *const c_void,
        (count, size, stride): (usize, usize, usize),
    ) -> Outcome<impl Iterator<Item = Self>> {
        let first = unsafe { Self::new(pointer, size * usize::from(count > 0), "values") }?;
        let stride = if stride == 0 { size } else { stride };
        if stride < size || count.checked_mul(stride).is_none_or(|bytes| bytes > isize::MAX as usize) {
            return fail(
                CELLMESH_INVALID,
                format!("a stride of {stride} does not suit {count} values of {size} bytes"),
            );
        }
        Ok((0..count).map(move |index| Self { start: first.start.wrapping_add(index * stride), size }))
    }

    pub fn pointer(self) -> *mut c_void {
        self.start.cast()
    }

    #[inline]
    fn place(self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset + length <= self.size, "a field lies outside its struct");
        self.start.wrapping_add(offset)
    }

    #[inline]
    pub fn bytes<'a>(self, offset: usize, length: usize) -> &'a [u8] {
        // SAFETY: it is within the struct, which outlasts the call.
        unsafe { std::slice::from_raw_parts(self.place(offset, length), length) }
    }

    #[inline]
    pub fn array<const N: usize>(self, offset: usize) -> [u8; N] {
        // SAFETY: likewise, and bytes need no alignment.
        unsafe { self.place(offset, N).cast::<[u8; N]>().read() }
    }

    #[inline]
    pub fn put(self, offset: usize, bytes: &[u8]) {
        // SAFETY: likewise. Only a row that the caller has given for writing is written.
        unsafe { self.place(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) }
    }
}

/// Structs that the library lends to the caller.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u128>);

impl Buffer {
    /// Blank structs of these sizes, in place of those before.
    pub fn rows(&mut self, sizes: impl Iterator<Item = usize> + Clone) -> impl Iterator<Item = Row> {
        let words = |size: usize| size.div_ceil(size_of::<u128>());
        self.0.clear();
        self.0.resize(sizes.clone().map(words).sum::<usize>() + 1, 0);
        sizes.scan(self.0.as_mut_ptr(), move |next, size| {
            let start = std::mem::replace(next, next.wrapping_add(words(size))).cast();
            Some(Row { start, size })
        })
    }

    pub fn row(&mut self, size: usize) -> Row {
        self.rows(std::iter::once(size)).next().expect("one size gives one row")
    }
}
