//! What the master makes of gateways' reports, and what a node makes of its tempo.

use std::time::Duration;

use cellmesh_master::{Master, Options};
use cellmesh_wire::control::{Door, Role, ToMaster};
use cellmesh_wire::member::Member;
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::report::GatewayReport;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{Time, encode};

/// A master, one cell's membership, and gateways at the callers' numbers from 1.
struct Mesh {
    master: Master,
    cell: Member,
    now: Time,
}

impl Mesh {
    fn new(doors: &[&str]) -> Self {
        let (schema, now) = (Schema { name: "empty".into(), ..Schema::default() }, Time(0));
        let master = Master::new(Options { cells_to_start: 1, seed: 0, guests: true, ..Options::default() });
        let mut mesh = Self {
            master,
            cell: Member::new(now, Role::Cell(Box::new(schema), 0, Default::default()), "cell".into()),
            now,
        };
        for (gateway, &address) in (1..).zip(doors) {
            let door = Door { address: address.into(), ..Door::default() };
            mesh.say(gateway, &ToMaster::Hello(Role::Gateway(door), gateway.to_string()));
        }
        mesh.pass(1000);
        mesh
    }

    fn say(&mut self, gateway: u64, message: &ToMaster) {
        self.master.handle_frame(self.now, Peer::Caller(gateway), &encode(message));
    }

    fn pass(&mut self, millis: u64) {
        self.now = self.now + Duration::from_millis(millis);
        self.master.handle_timeout(self.now);
        self.cell.handle_timeout(self.now);
        while let Some(action) = self.cell.poll_action() {
            if let Action::Send(Peer::Master, frame) = action {
                self.master.handle_frame(self.now, Peer::Caller(0), &frame);
            }
        }
        while let Some(action) = self.master.poll_action() {
            if let Action::Send(Peer::Caller(0), frame) = action {
                self.cell.handle_frame(self.now, &frame);
            }
        }
    }

    /// Has a gateway report a strain, and returns how the cell then stands.
    fn strain(&mut self, gateway: u64, strain: f32) -> (bool, f64) {
        self.say(gateway, &ToMaster::Gateway(GatewayReport { strain, ..GatewayReport::default() }));
        self.pass(10);
        (self.cell.is_strained(), (self.cell.timetable().unwrap().stretch() * 10.0).round() / 10.0)
    }
}

#[test]
fn the_zone_is_strained_before_it_is_slowed_and_follows_its_busiest_gateway() {
    let mut mesh = Mesh::new(&["a", "b"]);
    assert_eq!(mesh.strain(1, 0.6), (false, 1.0));
    assert_eq!(mesh.strain(1, 0.8), (true, 1.0));
    assert_eq!(mesh.strain(2, 2.7), (true, 3.0));
    assert_eq!(mesh.strain(1, 1.8), (true, 3.0));
    assert_eq!(mesh.strain(2, 0.1), (true, 2.0));
    assert_eq!(mesh.master.status(mesh.now).speed, 0.5);
    assert_eq!(mesh.strain(1, 0.6), (true, 1.0));
    assert_eq!(mesh.strain(1, 0.5), (false, 1.0));
}

#[test]
fn no_figure_takes_the_tempo_out_of_its_range() {
    let mut mesh = Mesh::new(&["a"]);
    let stretches = [f32::INFINITY, f32::NAN, f32::MAX, -5.0].map(|strain| mesh.strain(1, strain).1);
    assert_eq!(stretches, [10.0, 1.0, 10.0, 1.0]);
}

#[test]
fn without_a_master_a_node_returns_to_full_speed_and_skips_no_tick() {
    let mut mesh = Mesh::new(&["a"]);
    assert_eq!(mesh.strain(1, 2.7), (true, 3.0));
    mesh.cell.handle_master_lost();
    let (slow, lapse) = (mesh.cell.timetable().unwrap(), mesh.cell.poll_timeout().unwrap());
    mesh.cell.handle_timeout(lapse);
    let full = mesh.cell.timetable().unwrap();
    assert_eq!((full.stretch(), full.tick_at(lapse)), (1.0, slow.tick_at(lapse)));
    assert!(!mesh.cell.is_strained());
}

#[test]
fn gateways_behind_one_address_count_as_one() {
    let mut mesh = Mesh::new(&["a", "b", "a"]);
    for gateway in 1..=3 {
        let report = GatewayReport { players: 1 << gateway, ..GatewayReport::default() };
        mesh.say(gateway, &ToMaster::Gateway(report));
    }
    let gateways = mesh.master.status(mesh.now).gateways;
    let counts: Vec<_> = gateways.iter().map(|each| (&*each.address, each.clients)).collect();
    assert_eq!(counts, [("a", 10), ("b", 4)]);
}
