//! A gateway in a world of one cell, whose feeds a test writes by hand.

use cellmesh_gateway::Gateway;
use cellmesh_wire::control::{Door, FromMaster};
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::roster::{Roster, World};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, GatewayId, Tempo, Time, encode};

pub const CELL: CellId = CellId(1);

/// Its world begins at time 0, and its sessions are numbered from 1.
pub fn gateway_of(schema: Schema, admission: Roster) -> Gateway {
    schema.check().unwrap();
    let world = Some(World {
        schema,
        seed: 0,
        origin: Time(0),
        tempo: Tempo::full_speed(Time(0)),
        founder: CELL,
        ..World::default()
    });
    let roster = Roster { world, cells: vec![(CELL, String::new())], ..admission };
    let mut gateway = Gateway::new(Time(0), Door::default(), String::new(), [0; 32]);
    let welcome = FromMaster::Welcome(Peer::Gateway(GatewayId(0)));
    for message in [welcome, FromMaster::Pong(Time(0), Time(0)), FromMaster::Roster(Box::new(roster))] {
        gateway.handle_frame(Time(0), Peer::Master, &encode(&message));
    }
    gateway
}
