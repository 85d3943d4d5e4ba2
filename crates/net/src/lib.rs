//! Internal to cellmesh: the drivers for QUIC, node links and HTTP.
