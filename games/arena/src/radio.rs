//! What players hear of each other: chat, their squad's status, and the sounds of the fight.

use cellmesh::{Context, DVec2, Delivery, EntityId, Game, Handle, Message, Priority, Text};

use crate::Soldier;

/// How far a shot or a fall is heard.
const EARSHOT: f64 = 60.0;
/// The least time between two of a player's lines to everyone.
const SPEECH_S: f64 = 5.0;

/// A player asks to be in a squad; 0 is none.
#[derive(Message)]
pub struct Enlist {
    /// Its number.
    pub squad: u16,
}

/// A line of chat, from a player and then to those who hear it.
#[derive(Message)]
pub struct Chat {
    /// What is said.
    pub text: Text<200>,
    /// Whether it is for everyone, rather than the squad.
    pub to_all: bool,
}

/// Tells a player that they have felled somebody.
#[derive(Message)]
pub struct Felled {
    /// Whom.
    pub victim: Option<EntityId>,
}

/// Where a member of the squad is, and how it fares.
#[derive(Message)]
pub struct Status {
    /// Its position.
    pub at: DVec2,
    /// Its health.
    pub health: u8,
}

/// A soldier has fired, the way that it faces.
#[derive(Message)]
pub struct Gunfire;

/// A soldier has fallen.
#[derive(Message)]
pub struct Cry;

pub(crate) fn declare(game: Game) -> Game {
    game.on_player::<Soldier, Enlist>()
        .on_player::<Soldier, Chat>()
        .delivers::<Chat>(Delivery::DirectDiscrete, Priority::Low)
        .delivers::<Felled>(Delivery::DirectDiscrete, Priority::High)
        .delivers::<Status>(Delivery::DirectContinuous, Priority::Normal)
        .delivers::<Gunfire>(Delivery::IndirectDiscrete { range: EARSHOT }, Priority::Low)
        .delivers::<Cry>(Delivery::IndirectDiscrete { range: EARSHOT }, Priority::High)
}

impl Soldier {
    pub(crate) fn squad_name(&self) -> Option<String> {
        (self.squad != 0).then(|| format!("squad {}", self.squad))
    }
}

impl Handle<Enlist> for Soldier {
    fn handle(&mut self, enlist: Enlist, world: &mut Context) {
        self.squad_name().iter().for_each(|old| world.leave_channel(old));
        self.squad = enlist.squad;
        self.squad_name().iter().for_each(|new| world.join_channel(new));
    }
}

impl Handle<Chat> for Soldier {
    fn handle(&mut self, chat: Chat, world: &mut Context) {
        // A line to everyone costs every client some of its budget, so a player gets few.
        if chat.to_all && self.next_speech <= world.tick() {
            self.next_speech = world.after(SPEECH_S);
            world.tell_zone(chat);
        } else if let Some(squad) = self.squad_name().filter(|_| !chat.to_all) {
            world.tell_channel(&squad, chat);
        }
    }
}
