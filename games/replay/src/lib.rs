//! A sample game for cellmesh: recorded movement played back.
