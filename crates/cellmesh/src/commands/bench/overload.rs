//! `bench overload`: real clients send a burst of messages, then the cells get three times the work that fits.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use glam::DVec2;
use serde_json::{Value, json};

use super::check_stop;
use super::report::rounded;
use crate::client::{Event, Session};
use crate::commands::Invocation;
use crate::commands::network::NetworkArgs;
use crate::commands::swarm::Swarm;
use crate::server::{Mesh, Stop};
use crate::{Bot, Context, Entity, Error, Game, Handle, Message, Think};

const BURST: u32 = 13;
const OVERLOAD: (f64, Duration) = (3.0, Duration::from_secs(5));
const TICK_RATE: u32 = 30;
/// The longest that answers, or the usual rates, are waited for.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Entity)]
#[entity(max_speed = 5.0)]
struct Worker {
    #[field(position)]
    at: DVec2,
}

#[derive(Message)]
struct Orders {
    heading: f32,
}

#[derive(Message)]
struct Echo {
    number: u32,
}

impl Think for Worker {
    fn think(&mut self, world: &mut Context) {
        self.at += DVec2::from_angle(world.input::<Orders>().heading.into()) * 5.0 * world.dt();
        if let chore_us @ 1.. = world.data::<Arc<Board>>().chore_us.load(Relaxed) {
            let started = ThreadTime::now();
            while started.elapsed() < Duration::from_micros(chore_us.into()) {}
        }
    }
}

impl Handle<Echo> for Worker {
    fn handle(&mut self, echo: Echo, world: &mut Context) {
        world.tell(echo);
    }
}

/// How long each entity works in a tick, and how many echoes the bots have had in order.
#[derive(Default)]
struct Board {
    chore_us: AtomicU32,
    echoes: AtomicU32,
}

struct Foreman {
    board: Arc<Board>,
    echoes: u32,
    bearing: f32,
}

impl Bot for Foreman {
    fn act(&mut self, session: &mut Session) {
        let _ = session.send_input(&Orders { heading: session.time().floor() as f32 + self.bearing });
        while let Some(event) = session.poll_event() {
            if matches!(event, Event::Message(echo) if echo.read().is_some_and(|Echo { number }| number == self.echoes))
            {
                self.echoes += 1;
                self.board.echoes.fetch_add(1, Relaxed);
            }
        }
    }
}

struct Players<'a> {
    swarm: Swarm,
    board: Arc<Board>,
    stop: &'a Stop,
}

impl Players<'_> {
    /// Plays until `is_done`, or for `span`. Returns how long that took.
    fn play(
        &mut self,
        chore_us: u32,
        span: Duration,
        mut is_done: impl FnMut(&Self) -> bool,
    ) -> Result<Duration, Error> {
        let started = Instant::now();
        self.board.chore_us.store(chore_us, Relaxed);
        while started.elapsed() < span && !is_done(self) {
            check_stop(self.stop)?;
            self.swarm.play_one_tick()?;
        }
        Ok(started.elapsed())
    }

    fn slowest_speed(&self) -> f64 {
        self.swarm.players.iter().map(|player| player.client.speed()).fold(1.0, f64::min)
    }

    fn sum(&self, count: impl Fn(cellmesh_client::Stats) -> u32) -> u64 {
        self.swarm.players.iter().map(|player| u64::from(count(player.client.machine.stats()))).sum()
    }
}

pub(super) fn run(count: usize, invocation: &Invocation) -> Result<Value, Error> {
    let board = Arc::<Board>::default();
    let game = Game::new("overload")
        .data("board", board.clone(), &[])
        .tick_rate(TICK_RATE)
        .input::<Orders>()
        .kind::<Worker>()
        .on_player::<Worker, Echo>();
    let game = game.view_range(100.0).on_join(|player| {
        let mut random = player.random();
        player.spawn(Worker { at: DVec2::new(random.range(0.0..500.0), random.range(0.0..500.0)) })
    });
    let mut mesh = Mesh::builder(&game).start()?;
    let swarm = Swarm::new(&mesh.url(), count, 0, NetworkArgs::default())?;
    let mut players = Players { swarm, board, stop: &invocation.stop };
    let (board, burst) = (players.board.clone(), count as u32 * BURST);
    players.swarm.give_minds(game.bots(move |mut random| Foreman {
        board: board.clone(),
        echoes: 0,
        bearing: random.range(0.0..7.0) as f32,
    }));
    players.play(0, Duration::MAX, |players| players.swarm.has_joined())?;
    players.play(0, Duration::from_secs(2), |_| false)?;

    for player in &mut players.swarm.players {
        (0..BURST).try_for_each(|number| player.client.send(&Echo { number }))?;
    }
    players.swarm.players.iter_mut().for_each(|player| player.client.flush());
    let answered_in = players.play(0, PATIENCE, |players| players.board.echoes.load(Relaxed) == burst)?;

    let mut slowest = 1f64;
    let chore_us = (OVERLOAD.0 * 1e6 / f64::from(TICK_RATE) / count as f64).ceil() as u32;
    players.play(chore_us, OVERLOAD.1, |players| {
        slowest = slowest.min(players.slowest_speed());
        false
    })?;
    let recovered_in = players.play(0, PATIENCE, |players| players.slowest_speed() == 1.0)?;
    let (first, frame) = (mesh.status()?, players.swarm.players[0].client.machine.stats().updates);
    let seconds = players.play(0, Duration::from_secs(2), |_| false)?.as_secs_f64();
    let (last, updates) = (mesh.status()?, players.swarm.players[0].client.machine.stats().updates - frame);
    let inputs_sent = players.sum(|stats| stats.inputs_sent);
    players.swarm.take_minds();
    players.play(0, PATIENCE, |players| players.sum(|stats| stats.inputs_applied) == inputs_sent)?;
    Ok(json!({
        "players": count,
        "burst_messages": burst,
        "answered_in_order": players.board.echoes.load(Relaxed),
        "answered_within_ms": answered_in.as_millis(),
        "slowest_speed_told": rounded(slowest),
        "full_speed_told_after_ms": recovered_in.as_millis(),
        "ticks_per_s_then": rounded((last.0.tick - first.0.tick) as f64 / seconds),
        "updates_per_s_then": rounded(updates as f64 / seconds),
        "skipped_ticks": last.0.counters.skipped_ticks,
        "inputs_lost": inputs_sent - players.sum(|stats| stats.inputs_applied),
        "disconnects": players.swarm.players.iter().filter(|player| player.ended.is_some()).count(),
    }))
}
