//! The `cellmesh` command, with the sample games.

use std::process::ExitCode;

use cellmesh::Catalogue;

fn main() -> ExitCode {
    Catalogue::new("arena", cellmesh_arena::game)
        .game("market", cellmesh_market::game)
        .game("replay", cellmesh_replay::game)
        .run()
}
