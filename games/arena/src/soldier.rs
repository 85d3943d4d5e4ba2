//! The players' entity: it runs, shoots, falls and comes back.

use cellmesh::{Context, DVec2, Entity, Handle, Message, Text, Think, Tick};

use crate::radio::{Cry, Felled, Gunfire, Status};
use crate::{Death, Rules, Score};

const SPEED: f64 = 5.0;
pub(crate) const RANGE: f64 = 30.0;
const FULL_HEALTH: u8 = 100;
const DAMAGE: u8 = 25;
const MAGAZINE: u16 = 12;
const SHOT_S: f64 = 0.25;
const RELOAD_S: f64 = 2.0;
/// How often a squad hears from a member that has not been hit.
const STATUS_S: f64 = 2.0;
/// A soldier comes back at most this far from where it fell, so a fight stays where it is.
const RESPAWN_RANGE: f64 = 25.0;

/// What a player asks of their soldier in one tick.
#[derive(Message, Clone, Copy, Debug, Default)]
pub struct Controls {
    /// Where to run; a length of 1 or more is full speed.
    pub direction: DVec2,
    /// Where to face.
    pub aim: DVec2,
    /// Whether the trigger is held.
    pub fire: bool,
}

/// A player.
#[derive(Entity)]
#[entity(sense = RANGE, max_speed = 8.0, radius = 0.5)]
pub struct Soldier {
    /// Where it stands, in metres from a corner of the square.
    #[field(position, step = 0.01)]
    pub at: DVec2,
    /// Where it faces.
    #[field(angle, bits = 8)]
    pub yaw: f32,
    /// At 0 it has fallen, and is on its way back.
    pub health: u8,
    /// Its player's name.
    pub name: Text<64>,
    /// The soldiers that it has felled.
    #[field(owner)]
    pub frags: u32,
    /// Shots until it reloads.
    #[field(owner)]
    pub ammo: u16,
    #[field(private)]
    next_shot: Tick,
    #[field(private)]
    pub(crate) squad: u16,
    #[field(private)]
    next_status: Tick,
    #[field(private)]
    pub(crate) next_speech: Tick,
}

#[derive(Message)]
pub(crate) struct Hit {
    damage: u8,
}

#[derive(Message)]
pub(crate) struct Frag;

impl Soldier {
    pub(crate) fn new(at: DVec2, name: &str) -> Self {
        let (name, [next_shot, next_status, next_speech]) = (Text::truncated(name), [Tick::ZERO; 3]);
        let (health, ammo) = (FULL_HEALTH, MAGAZINE);
        Self { at, yaw: 0.0, health, name, frags: 0, ammo, next_shot, squad: 0, next_status, next_speech }
    }

    fn shoot(&mut self, aim: DVec2, world: &Context) {
        world.emit(Gunfire);
        if let Some(target) = world.raycast(self.at, aim, RANGE) {
            world.send(target.id, Hit { damage: DAMAGE });
        }
        (self.ammo, self.next_shot) = match self.ammo {
            0 | 1 => (MAGAZINE, world.after(RELOAD_S)),
            ammo => (ammo - 1, world.after(SHOT_S)),
        };
    }
}

impl Think for Soldier {
    fn think(&mut self, world: &mut Context) {
        if self.next_status <= world.tick() {
            self.next_status = world.after(STATUS_S);
            self.squad_name()
                .iter()
                .for_each(|squad| world.tell_group(squad, Status { at: self.at, health: self.health }));
        }
        if world.is_teleporting() {
            return;
        }
        if self.health == 0 {
            (self.health, self.ammo) = (FULL_HEALTH, MAGAZINE);
        }
        let (rules, input) = (world.data::<Rules>(), world.input::<Controls>());
        if input.aim != DVec2::ZERO {
            self.yaw = input.aim.to_angle() as f32;
        }
        if rules.has_combat && input.fire && self.next_shot <= world.tick() {
            self.shoot(input.aim, world);
        }
        let step = input.direction.clamp_length_max(1.0) * SPEED * world.dt();
        self.at = (self.at + step).clamp(DVec2::ZERO, DVec2::splat(rules.side));
    }
}

impl Handle<Hit> for Soldier {
    fn handle(&mut self, hit: Hit, world: &mut Context) {
        let was_standing = self.health > 0;
        (self.health, self.next_status) = (self.health.saturating_sub(hit.damage), world.tick());
        if was_standing && self.health == 0 {
            world.emit(Cry);
            world.sender().into_iter().for_each(|shooter| world.send(shooter, Frag));
            world.worldwide::<Score>().for_each(|(score, _)| world.send(score, Death));
            let (mut random, side) = (world.random(), world.data::<Rules>().side);
            let away = self.at + random.direction() * random.range(0.0..RESPAWN_RANGE.min(side));
            // Mirrored at the walls, so that they gather no crowd.
            world.teleport(side - (side - away.abs()).abs());
        }
    }
}

impl Handle<Frag> for Soldier {
    fn handle(&mut self, _: Frag, world: &mut Context) {
        world.tell(Felled { victim: world.sender() });
        self.frags += 1;
    }
}
