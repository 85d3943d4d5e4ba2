//! The server mesh for seamless multiplayer worlds.
