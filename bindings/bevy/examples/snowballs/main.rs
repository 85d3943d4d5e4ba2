//! `snowballs cell` is the server: start as many as you like. `snowballs client [URL]` is a player who runs in circles and
//! throws for 3 s, and until they have been hit.

mod rules;

use std::time::Duration;

use bevy_app::{App, AppExit, ScheduleRunnerPlugin, TerminalCtrlCHandlerPlugin, Update};
use bevy_ecs::prelude::*;
use cellmesh::{DVec2, Game, Vec2};
use cellmesh_bevy::*;

use self::rules::{Controls, Hit, REACH, SIDE, Thrower};

fn main() -> AppExit {
    let (mut app, words) = (App::new(), Vec::from_iter(std::env::args().skip(1)));
    match words.first().map(String::as_str) {
        Some("cell") => {
            // Bevy's own handler is not installed in a process that was started with SIGINT ignored.
            ctrlc::set_handler(TerminalCtrlCHandlerPlugin::gracefully_exit)
                .expect("there is no other handler");
            let game = Game::new("snowballs").bounds(DVec2::ZERO, DVec2::splat(SIDE));
            let cell = CellPlugin::new(game).kind_with::<Thrower>(|kind| kind.predicted(&[]));
            app.add_plugins(cell.input::<Controls>().message::<Hit>().tells::<Hit>())
                .add_plugins((ScheduleRunnerPlugin::default(), TerminalCtrlCHandlerPlugin))
                .add_systems(Founding, place_robots)
                .add_systems(CellTick, (admit, suffer, run).chain());
        }
        Some("client") => {
            app.add_plugins(ClientPlugin::new().kind::<Thrower>().hears::<Hit>().predict(Thrower::walk))
                .add_plugins(ScheduleRunnerPlugin::run_loop(Duration::from_millis(10)))
                .add_systems(Update, (steer, end));
            let server = words.get(1).map_or("http://127.0.0.1:4700", String::as_str);
            app.world_mut().resource_mut::<Client>().join(server, "Bevy", None);
        }
        _ => {
            eprintln!("usage: snowballs cell | client [URL]");
            return AppExit::from_code(2);
        }
    }
    app.run()
}

fn place_robots(mut cell: ResMut<Cell>) -> Result {
    for index in 0..200 {
        let at = DVec2::new(f64::from(index % 20 * 3 + 1), f64::from(index / 20 * 6 + 3));
        cell.spawn(None, Thrower::new(at, "", true))?;
    }
    Ok(())
}

fn admit(mut cell: ResMut<Cell>, mut joinings: MessageReader<Joining>) -> Result {
    Ok(joinings
        .read()
        .try_for_each(|it| cell.admit(it, Thrower::new(DVec2::splat(SIDE / 2.0), &it.name, false)))?)
}

fn suffer(
    cell: Res<Cell>,
    mut hits: MessageReader<FromEntity<Hit>>,
    mut throwers: Query<(&MeshId, &mut Thrower)>,
    mut told: MessageWriter<ToPlayer<Hit>>,
) -> Result {
    for hit in hits.read() {
        let (id, mut thrower) = throwers.get_mut(hit.to)?;
        thrower.hits += u32::from(hit.message.force);
        (thrower.hit_by, thrower.hit_at) = (hit.sender.unwrap_or(thrower.hit_by), cell.tick());
        told.write(ToPlayer { from: id.0, message: hit.message });
    }
    Ok(())
}

fn run(
    mut cell: ResMut<Cell>,
    mut throwers: Query<(Entity, &MeshId, &mut Thrower), Without<Ghost>>,
    inputs: Query<&Input<Controls>>,
    mut thrown: MessageWriter<ToEntity<Hit>>,
) -> Result {
    for (entity, id, mut thrower) in &mut throwers {
        let controls = inputs.get(entity).map_or_else(|_| thrower.decide(id.0.to_bits()), |it| it.input);
        thrower.walk(&controls, cell.dt());
        if controls.throws
            && let Some(to) = cell.act(id.0, |world| world.nearby(REACH).first().map(|it| it.id()))?
        {
            thrower.thrown += 1;
            thrown.write(ToEntity { from: id.0, to, message: Hit { force: 1 } });
        }
    }
    Ok(())
}

fn steer(mut frame: Local<u32>, mut intent: ResMut<Intent<Controls>>) {
    *frame += 1;
    intent.input = Controls { way: Vec2::from_angle(*frame as f32 / 100.0), throws: *frame % 50 < 4 };
}

fn end(
    (mut hits, mut frames, mut told): (Local<usize>, Local<u32>, MessageReader<FromMesh<Hit>>),
    (me, all): (Query<&Thrower, Without<Ghost>>, Query<&Thrower>),
    (mut ends, mut exits): (MessageReader<Disconnected>, MessageWriter<AppExit>),
) {
    (*hits, *frames) = (*hits + told.read().count(), *frames + u32::from(!me.is_empty()));
    if let Some(end) = ends.read().next() {
        eprintln!("error: {}", end.reason);
        exits.write(AppExit::error());
    } else if let Some(Thrower { name, at, thrown, .. }) =
        me.iter().find(|me| me.thrown.min(*hits as u32) > 0 && *frames >= 300)
    {
        println!(
            "{name} sees {} throwers from {:.1} {:.1}, and has thrown {thrown}",
            all.count(),
            at.x,
            at.y
        );
        exits.write(AppExit::Success);
    }
}
