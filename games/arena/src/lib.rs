//! A sample game for cellmesh: a shooter on a square.
