//! A sample game for cellmesh: recorded movement played back.

pub mod trace;
