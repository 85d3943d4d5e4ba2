//! The `cellmesh` command, with the sample games.

use std::process::ExitCode;

use cellmesh::Catalogue;

/// A gateway's many connections keep it waiting for memory, and this allocator packs them into large pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    Catalogue::new("arena", cellmesh_arena::game)
        .spread(cellmesh_arena::spread)
        .game("market", cellmesh_market::game)
        .game("replay", cellmesh_replay::game)
        .game("tanks", cellmesh_tanks::game)
        .service(cellmesh_market::auction::HOUSE, cellmesh_market::house::run)
        .run()
}
