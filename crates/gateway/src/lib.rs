//! Internal to cellmesh: the gateway's state machine.
