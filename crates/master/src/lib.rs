//! Internal to cellmesh: the master's state machine.
