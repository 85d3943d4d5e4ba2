//! Internal to cellmesh: the client's state machine.
