//! The cellmesh command, with the sample games.
