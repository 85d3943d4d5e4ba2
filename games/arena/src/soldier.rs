//! The players' entity: it runs, shoots, falls and comes back.

use cellmesh::{Context, DVec2, Entity, EntityId, Handle, Message, Text, Think, Tick};

use crate::jeep::TakeWheel;
use crate::radio::{Cry, Felled, Status};
use crate::{Death, Rules, Score, Weapon};

const SPEED: f64 = 5.0;
const FULL_HEALTH: u8 = 100;
const MAGAZINE: u16 = 12;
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
    /// What to attack with.
    pub weapon: Weapon,
    /// While the trigger is held, the point to attack. A direction would be from where the player last saw their
    /// own soldier, which has moved since.
    pub target: Option<DVec2>,
}

impl Controls {
    pub(crate) fn moved(&self, at: DVec2, speed: f64, dt: f64, side: f64) -> DVec2 {
        (at + self.direction.clamp_length_max(1.0) * speed * dt).clamp(DVec2::ZERO, DVec2::splat(side))
    }
}

/// A player.
#[derive(Entity)]
#[entity(sense = Weapon::Rifle.range(), max_speed = 8.0, radius = 0.5)]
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
    /// Whether it cannot run: it has fallen, or is in a jeep or getting in.
    #[field(owner)]
    pub is_held: bool,
    #[field(private)]
    next_shot: Tick,
    #[field(private)]
    pub(crate) squad: u16,
    #[field(private)]
    next_status: Tick,
    #[field(private)]
    pub(crate) next_speech: Tick,
    /// Whether it takes the wheel once it has got into the jeep.
    #[field(private)]
    pub(crate) is_to_drive: bool,
}

#[derive(Message)]
pub(crate) struct Hit {
    pub damage: u8,
    pub shooter: Option<EntityId>,
}

#[derive(Message)]
pub(crate) struct Frag;

impl Soldier {
    /// A fresh one.
    pub fn new(at: DVec2, name: &str) -> Self {
        let (name, [next_shot, next_status, next_speech]) = (Text::truncated(name), [Tick::ZERO; 3]);
        let (health, ammo) = (FULL_HEALTH, MAGAZINE);
        Self {
            at,
            yaw: 0.0,
            health,
            name,
            frags: 0,
            ammo,
            next_shot,
            squad: 0,
            next_status,
            next_speech,
            is_to_drive: false,
            is_held: false,
        }
    }

    /// One tick of movement in an arena of some side. A client that predicts calls it too.
    pub fn step(&mut self, controls: &Controls, dt: f64, side: f64) {
        if !self.is_held {
            self.at = controls.moved(self.at, SPEED, dt, side);
        }
    }

    pub(crate) fn is_afoot(&self, world: &Context) -> bool {
        self.health > 0 && world.carrier().is_none() && !world.is_attaching()
    }

    fn shoot(&mut self, weapon: Weapon, target: DVec2, world: &Context) {
        weapon.fire(self.at, target, world);
        (self.ammo, self.next_shot) = match self.ammo {
            0 | 1 => (MAGAZINE, world.after(RELOAD_S)),
            ammo => (ammo - 1, world.after(weapon.pause_s())),
        };
    }
}

impl Think for Soldier {
    fn think(&mut self, world: &mut Context) {
        if self.next_status <= world.tick() {
            self.next_status = world.after(STATUS_S);
            self.squad_name()
                .iter()
                .for_each(|squad| world.tell_channel(squad, Status { at: self.at, health: self.health }));
        }
        self.is_held = world.is_teleporting() || world.is_attaching() || world.carrier().is_some();
        if world.is_teleporting() || world.is_attaching() {
            return;
        }
        if let (true, Some(jeep)) = (std::mem::take(&mut self.is_to_drive), world.carrier()) {
            world.hand_player_to(jeep, TakeWheel);
        }
        if self.health == 0 {
            (self.health, self.ammo) = (FULL_HEALTH, MAGAZINE);
        }
        let (rules, input) = (world.data::<Rules>(), world.input::<Controls>());
        if input.aim != DVec2::ZERO {
            self.yaw = input.aim.to_angle() as f32;
        }
        if let Some(target) = input.target.filter(|_| rules.has_combat && self.next_shot <= world.tick()) {
            self.shoot(input.weapon, target, world);
        }
        self.step(&input, world.dt(), rules.side);
    }
}

impl Handle<Hit> for Soldier {
    fn handle(&mut self, hit: Hit, world: &mut Context) {
        let was_standing = self.health > 0;
        (self.health, self.next_status) = (self.health.saturating_sub(hit.damage), world.tick());
        if was_standing && self.health == 0 {
            world.emit(Cry);
            hit.shooter
                .into_iter()
                .filter(|&id| id != world.id())
                .for_each(|shooter| world.send(shooter, Frag));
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
