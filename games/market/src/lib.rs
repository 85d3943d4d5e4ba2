//! A sample game for cellmesh: roaming traders who pay their neighbours.
