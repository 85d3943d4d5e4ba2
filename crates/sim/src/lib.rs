//! Internal to cellmesh: virtual time, a simulated network and the contract's checkers.
