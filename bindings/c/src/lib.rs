//! The C library of cellmesh. `include/cellmesh.h` is generated from it, and README.md is the guide.
//!
//! # Safety
//! No handle is ever read through: each is a key into a table. For every other pointer, a function relies on its caller
//! to give null or as much memory as its description says, and `memory` is the one place that touches that.

#![allow(unsafe_code, reason = "this is the C boundary")]
#![allow(non_camel_case_types, reason = "the names are those of the header")]
#![allow(clippy::missing_safety_doc, reason = "all functions have the one contract above")]

#[cfg(feature = "cell")]
mod cell;
mod client;
pub mod event;
pub mod field;
mod game;
mod handles;
mod layout;
mod memory;
/// cbindgen:ignore
#[cfg(not(feature = "cell"))]
mod no_cell;
pub mod status;
mod types;

/// The version of this header. A library serves programs that were built with its own version or an earlier one.
pub const CELLMESH_ABI_VERSION: u32 = 1;

/// The CELLMESH_ABI_VERSION of the library.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_abi_version() -> u32 {
    CELLMESH_ABI_VERSION
}
