//! A sample game for cellmesh: recorded movement played back.

mod path;
pub mod trace;

use std::path::Path;

use cellmesh::{Context, DVec3, Entity, Error, Game, Quat, Settings, Text, Think, Tick};

use self::path::pose_at;
use self::trace::{MAX_NAME_BYTES, Trace, Track};

/// Ticks a second, unless the rate of updates does not divide this.
const TICK_RATE: u32 = 30;
const UPDATE_RATE: u32 = 15;
/// A mover counts the others within this distance.
const SENSE: f64 = 2.0;
/// A row this close to a tick is on it, whatever the rounding of its time.
const ROUNDING_S: f64 = 1e-9;

struct Recording {
    trace: Trace,
    max_speed: f64,
    tick_rate: f64,
}

/// One id of the trace.
#[derive(Entity)]
#[entity(sense = SENSE)]
pub struct Mover {
    /// Where the trace has it.
    #[field(position, step = 0.01)]
    pub at: DVec3,
    /// Its id in the trace.
    pub mover: Text<MAX_NAME_BYTES>,
    /// Its rotation, if the trace has any. Clients get it in steps of a third of a degree.
    #[field(bits = 9)]
    pub rotation: Quat,
    /// The movers that it sensed in the last tick. It makes the world's hash depend on the ghosts.
    #[field(server)]
    pub neighbours: u32,
    #[field(private)]
    track: u32,
}

impl Think for Mover {
    fn think(&mut self, world: &mut Context) {
        let Recording { trace, max_speed, tick_rate } = world.data();
        let seconds_at = |tick: i64| tick as f64 / tick_rate;
        let (rows, now) = (&trace.tracks[self.track as usize].rows, world.tick().number());
        if rows.last().is_none_or(|last| last.time + ROUNDING_S < seconds_at(now)) {
            return world.despawn();
        }
        let place = |tick: i64| pose_at(rows, seconds_at(tick), *max_speed).0;
        let is_jump = |from: DVec3, to: DVec3| from.distance(to) > max_speed * world.dt() * (1.0 + 1e-10);
        let (at, rotation) = pose_at(rows, seconds_at(now), *max_speed);
        // Only a jump in its first K ticks, which it had no time to ask for, leaves a mover behind.
        let is_behind = !world.is_teleporting() && is_jump(self.at, at);
        if !is_behind {
            self.at = at;
        }
        let landing = now + i64::from(world.far_ticks());
        if is_behind || is_jump(place(landing - 1), place(landing)) {
            world.teleport(place(landing));
        }
        (self.rotation, self.neighbours) = (rotation, world.nearby(SENSE).len() as u32);
    }
}

/// What cells compare to know that they have the same trace, however their files were saved.
fn canonical_bytes(trace: &Trace) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Track { name, rows } in &trace.tracks {
        bytes.extend(name.bytes().chain([0]).chain((rows.len() as u64).to_le_bytes()));
        for row in rows {
            bytes.extend([row.time, row.at.x, row.at.y, row.at.z].into_iter().flat_map(f64::to_le_bytes));
            bytes.extend(
                row.rotation.unwrap_or(Quat::IDENTITY).to_array().into_iter().flat_map(f32::to_le_bytes),
            );
        }
    }
    bytes
}

/// The game for the file that the setting `trace` names, with the settings `max_speed` and `rate`. Players look on.
pub fn game(settings: &mut Settings) -> Result<Game, Error> {
    let max_speed = settings.number("max_speed", 100.0, 0.001..=1e9)?;
    let rate = settings.number("rate", f64::from(UPDATE_RATE), 1.0..=240.0)?;
    if rate.fract() != 0.0 {
        return Err(Error::new(format!(
            "the setting `rate` is {rate}; it must be a whole number of updates a second"
        )));
    }
    let file = settings.text("trace").ok_or_else(|| Error::new("the replay game needs --trace FILE"))?;
    settings.may_differ("trace");
    Ok(game_at(Trace::read(Path::new(&file)).map_err(Error::new)?, max_speed, rate as u32))
}

/// The game for a trace in which a step faster than `max_speed` is a teleport.
pub fn game_of(trace: Trace, max_speed: f64) -> Game {
    game_at(trace, max_speed, UPDATE_RATE)
}

fn game_at(trace: Trace, max_speed: f64, rate: u32) -> Game {
    let tick_rate = if TICK_RATE.is_multiple_of(rate) { TICK_RATE } else { rate };
    let places = || trace.tracks.iter().flat_map(|track| &track.rows).map(|row| row.at);
    let (low, high) = (places().fold(DVec3::MAX, DVec3::min), places().fold(DVec3::MIN, DVec3::max));
    let game = Game::new("replay").tick_rate(tick_rate).update_rate(rate).bounds(low, high);
    let game = if trace.is_3d { game } else { game.flat() };
    let source = canonical_bytes(&trace);
    game.kind_with::<Mover>(|kind| kind.max_speed(max_speed))
        .data("trace", Recording { trace, max_speed, tick_rate: tick_rate.into() }, &source)
        .on_start(|world| {
            let Recording { trace, max_speed, tick_rate } = world.data();
            for (track, Track { name, rows }) in (0..).zip(&trace.tracks) {
                let birth = ((rows[0].time - ROUNDING_S) * tick_rate).ceil() as u32;
                let (at, rotation) = pose_at(rows, f64::from(birth) / tick_rate, *max_speed);
                let mover = Mover { at, mover: Text::truncated(name), rotation, neighbours: 0, track };
                world.spawn_later(Tick::ZERO + birth, mover);
            }
        })
}
