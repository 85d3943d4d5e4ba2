//! Internal to cellmesh: the derive macros.
