//! The checker of transfers must see an entity that is doubled, in the running world or in a checkpoint.

use std::rc::Rc;
use std::time::Duration;

use cellmesh_cell::journal::Flaw;
use cellmesh_cell::{Cell, Equipment, Logic, Newborn};
use cellmesh_client::Client;
use cellmesh_sim::{Conditions, Sim};
use cellmesh_wire::Tick;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::transfer::Passage;
use cellmesh_wire::zones::{Charter, Standing, ZoneId, ZoneRule};
use glam::DVec3;

use crate::world::{record_of, schema};

/// Ants that are always on their way to the other of two zones.
struct Commuters(ZoneId);

impl Logic for Commuters {
    fn equipment(&self) -> Equipment {
        let standing = if self.0.is_first() { Standing::Recruiter } else { Standing::Recruit };
        let rules = vec![ZoneRule { name: "hill".into(), instancing: None, cells: None }];
        Equipment { charter: Charter { zone: self.0.clone(), standing, rules }, ..Equipment::default() }
    }

    fn recruit(&self, zone: &ZoneId) -> Option<(Schema, Box<dyn Logic>)> {
        Some((schema(), Box::new(Self(zone.clone()))))
    }

    fn run_tick(&mut self, cell: &mut Cell) {
        if cell.is_founding() {
            (0..9).for_each(|birth| {
                _ = cell.plant(Newborn { kind: 0, at: DVec3::ZERO, record: record_of(0) }, Tick(30 + birth))
            });
        }
        while let Some(mut turn) = cell.next_turn() {
            let to = if self.0.is_first() { "hill" } else { "main" }.parse().unwrap();
            turn.transfer(Passage {
                to,
                at: DVec3::ZERO,
                party: None,
                message: None,
                left: None,
                is_put_away: false,
            });
        }
    }
}

fn violations(flaw: Option<Flaw>, ticks: u32) -> Vec<String> {
    let conditions =
        Conditions { checkpoint_period: Some(Duration::from_millis(330)), flaw, ..Conditions::default() };
    let mut sim: Sim<Client> =
        Sim::new(&schema(), (2, Rc::new(|| Box::new(Commuters(ZoneId::default())))), 1, 0, conditions);
    for _ in 0..ticks {
        sim.step();
        while sim.check_next() {}
    }
    assert!(flaw.is_some() || sim.status().transfers > 100);
    sim.violations().1
}

#[test]
fn a_missing_receipt_is_caught() {
    assert_eq!(violations(None, 300), [""; 0]);
    assert!(violations(Some(Flaw::NoReceipts), 70)[0].contains("has been doubled"));
}

#[test]
fn a_checkpoint_that_lacks_a_receipt_is_caught() {
    let found = violations(Some(Flaw::UnsavedReceipts), 300);
    assert!(found[0].contains("the checkpoint of tick") && found[0].ends_with("twice"), "{found:?}");
}
