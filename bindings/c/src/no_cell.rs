//! A game is declared once for its cells and its clients, so a library without the cell takes a level too, and drops it.

use std::ffi::{c_char, c_void};

use crate::game::cellmesh_game;
use crate::handles;
use crate::status::cellmesh_status::{self, CELLMESH_OK};

#[unsafe(no_mangle)]
extern "C" fn cellmesh_add_solid(game: *mut cellmesh_game, _: *const c_void) -> cellmesh_status {
    handles::with(game, |_| Ok(CELLMESH_OK))
}

#[unsafe(no_mangle)]
extern "C" fn cellmesh_add_triangles(game: *mut cellmesh_game, _: *const f64, _: usize) -> cellmesh_status {
    handles::with(game, |_| Ok(CELLMESH_OK))
}

#[unsafe(no_mangle)]
extern "C" fn cellmesh_add_data(
    game: *mut cellmesh_game,
    _: *const c_char,
    _: *const c_void,
    _: usize,
) -> cellmesh_status {
    handles::with(game, |_| Ok(CELLMESH_OK))
}
