//! Text, bytes and lists whose limit is in their type, so that going past it is an error where it is written.

use std::fmt;
use std::ops::{Deref, DerefMut};

use cellmesh_wire::schema::{self, FieldType, Shape};
use cellmesh_wire::{Reader, put_sized, put_varint};
use compact_str::CompactString;

use super::{Field, Scalar};
use crate::Error;

fn limit(most: usize) -> u32 {
    most.try_into().unwrap_or(u32::MAX)
}

fn within(length: usize, most: usize, unit: &str) -> Result<(), Error> {
    if length <= most {
        Ok(())
    } else {
        Err(Error::new(format!("{length} {unit} do not fit the limit of {most}")))
    }
}

/// A string of at most `N` bytes. One of up to 24 needs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text<const N: usize>(CompactString);

impl<const N: usize> Text<N> {
    /// Fails if the text is too long.
    pub fn new(text: &str) -> Result<Self, Error> {
        within(text.len(), N, "bytes").map(|()| Self(text.into()))
    }

    /// As many whole characters as fit.
    pub fn truncated(text: &str) -> Self {
        Self(text[..text.floor_char_boundary(N)].into())
    }
}

impl<const N: usize> Deref for Text<N> {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl<const N: usize> Scalar for Text<N> {
    fn scalar() -> schema::Scalar {
        schema::Scalar::Text(limit(N))
    }

    fn zero() -> Self {
        Self::default()
    }

    fn put(&self, out: &mut Vec<u8>) {
        put_sized(out, self.as_bytes());
    }

    fn take(reader: &mut Reader<'_>) -> Option<Self> {
        Self::new(str::from_utf8(reader.sized()?).ok()?).ok()
    }
}

/// At most `N` bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Blob<const N: usize>(Vec<u8>);

impl<const N: usize> Blob<N> {
    /// Fails if there are too many bytes.
    pub fn new(bytes: &[u8]) -> Result<Self, Error> {
        within(bytes.len(), N, "bytes").map(|()| Self(bytes.into()))
    }
}

impl<const N: usize> Deref for Blob<N> {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl<const N: usize> Scalar for Blob<N> {
    fn scalar() -> schema::Scalar {
        schema::Scalar::Bytes(limit(N))
    }

    fn zero() -> Self {
        Self::default()
    }

    fn put(&self, out: &mut Vec<u8>) {
        put_sized(out, self);
    }

    fn take(reader: &mut Reader<'_>) -> Option<Self> {
        Self::new(reader.sized()?).ok()
    }
}

/// At most `N` values. It reads and writes as a slice. Clients get its values exactly, and all of them at each change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct List<T, const N: usize>(Vec<T>);

impl<T, const N: usize> List<T, N> {
    /// Fails if there are too many values.
    pub fn new(values: impl IntoIterator<Item = T>) -> Result<Self, Error> {
        let values: Vec<T> = values.into_iter().collect();
        within(values.len(), N, "values").map(|()| Self(values))
    }

    /// Appends a value, or gives it back if the list is full.
    pub fn push(&mut self, value: T) -> Result<(), T> {
        if self.0.len() >= N {
            return Err(value);
        }
        self.0.push(value);
        Ok(())
    }

    /// Takes out the value at an index, if there is one.
    pub fn remove(&mut self, index: usize) -> Option<T> {
        (index < self.0.len()).then(|| self.0.remove(index))
    }

    /// Keeps the values that pass a test.
    pub fn retain(&mut self, keeps: impl FnMut(&T) -> bool) {
        self.0.retain(keeps);
    }

    /// Takes out every value.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

impl<T, const N: usize> Default for List<T, N> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T, const N: usize> Deref for List<T, N> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for List<T, N> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Scalar, const N: usize> Field for List<T, N> {
    fn describe() -> FieldType {
        FieldType { scalar: T::scalar(), shape: Shape::List(limit(N)) }
    }

    fn blank() -> Self {
        Self::default()
    }

    fn write(&self, out: &mut Vec<u8>) {
        put_varint(out, self.len() as u64);
        self.iter().for_each(|value| value.put(out));
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        let count = reader.varint().filter(|&count| count <= N as u64)?;
        (0..count).map(|_| T::take(reader)).collect::<Option<_>>().map(Self)
    }
}
