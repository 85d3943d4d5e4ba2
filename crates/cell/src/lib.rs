//! Internal to cellmesh: the cell's state machine.
