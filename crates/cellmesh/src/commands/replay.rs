//! `replay`: one cell's or host's log, run again with the game's code.

use std::path::PathBuf;
use std::time::Duration;

use cellmesh_host::audit::{Replay, Step};
use cellmesh_host::keys::Notary;
use cellmesh_host::log::Record;
use cellmesh_wire::EntityId;
use cellmesh_wire::schema::Schema;
use clap::Args;
use serde_json::json;

use super::Invocation;
use super::args::seconds;
use super::output::{Failure, figures};
use super::sim::create_dump;
use crate::Error;
use crate::error::cannot;
use crate::game::{Runner, Timing};
use crate::server::logs;
use crate::table::Line;

#[derive(Args)]
pub(super) struct ReplayArgs {
    /// A log's first file, or a folder that has one log
    log: PathBuf,
    /// Write the entities to a CSV file at each whole second
    #[arg(long, value_name = "FILE")]
    dump: Option<PathBuf>,
    /// Write only this entity, and in every tick
    #[arg(long, value_name = "ID", requires = "dump")]
    entity: Option<u64>,
    /// Stop at this world time
    #[arg(long, value_name = "S", value_parser = seconds)]
    until: Option<Duration>,
}

impl ReplayArgs {
    fn first_file(&self) -> Result<PathBuf, Error> {
        if !self.log.is_dir() {
            return Ok(self.log.clone());
        }
        let folder = Some(self.log.join("logs")).filter(|inner| inner.is_dir()).unwrap_or(self.log.clone());
        let files = logs::list(&folder).map_err(|error| cannot("read", &folder, error))?;
        let later: Vec<_> = files.iter().filter_map(|file| logs::next_file(file)).collect();
        match &files.iter().filter(|file| !later.contains(file)).collect::<Vec<_>>()[..] {
            [] => Err(Error::new(format!("there is no log in {}", folder.display()))),
            [only] => Ok(only.to_path_buf()),
            all => Err(Error::new(format!(
                "{} has {} logs: name one, such as {}",
                folder.display(),
                all.len(),
                all[0].display()
            ))),
        }
    }
}

fn begin(first: Record, invocation: &Invocation) -> Result<(Replay, Schema), Error> {
    match first {
        Record::World(world, host) => {
            let game = invocation.games.build_recipe(&world.recipe)?;
            Ok((Replay::of_host(game.court(&world, Notary::default())?, host), game.schema()?))
        }
        Record::Cell(recording) => {
            let game = invocation
                .games
                .build_recipe(&recording.recipe)?
                .for_cell(&recording.zone.0, recording.zone.1)?;
            let schema = game.schema()?;
            recording.recipe.check(&schema).map_err(Error::new)?;
            Ok((
                Replay::of_cell(
                    &recording,
                    schema.clone(),
                    Box::new(Runner::new(&game, &schema, Timing::Replay)),
                ),
                schema,
            ))
        }
        _ => Err(Error::new("the log does not say what it is of")),
    }
}

pub(super) fn run(args: &ReplayArgs, invocation: &Invocation) -> Result<(), Failure> {
    let first = args.first_file()?;
    if args.dump.as_ref().is_some_and(|dump| dump.extension().is_some_and(|extension| extension == "log")) {
        return Err(Error::new("--dump could overwrite a log: name a file that does not end in .log").into());
    }
    let (mut replay, schema) = begin(logs::read(&first)?.0, invocation)?;
    let (rules, mut dump) =
        (schema.rules, args.dump.as_deref().map(|path| create_dump(path, &schema)).transpose()?);
    let (mut span, mut ticks, mut entities, mut differs, mut written) = (None, 0, 0, None, Ok(()));
    let is_over = std::cell::Cell::new(false);
    let mut observe = |Step { tick, owner, cell, is_alike }: Step<'_>| {
        let time = rules.seconds_at(tick);
        if is_over.replace(is_over.get() || !is_alike)
            || args.until.is_some_and(|until| time > until.as_secs_f64())
        {
            return is_over.set(true);
        }
        let mut born: Vec<_> = cell.entities().filter(|entity| entity.unborn_until.is_none()).collect();
        (span, ticks, entities) =
            (Some((span.map_or(tick, |(first, _)| first), tick)), ticks + 1, born.len());
        differs = (!is_alike).then_some(tick);
        if let Some(table) = dump
            .as_mut()
            .filter(|_| args.entity.is_some() || tick.is_every(rules.tick_rate.into()) || !is_alike)
        {
            born.retain(|entity| args.entity.is_none_or(|id| EntityId(id) == entity.id));
            born.sort_unstable_by_key(|entity| entity.id);
            for it in born {
                let line = Line {
                    time,
                    id: it.id,
                    kind: it.kind,
                    cell: Some(owner),
                    at: Some(it.at),
                    record: &it.record,
                };
                written = std::mem::replace(&mut written, Ok(())).and_then(|()| table.write(&line));
            }
        }
    };
    for file in
        std::iter::successors(Some(first.clone()), |file| logs::next_file(file).filter(|next| next.is_file()))
    {
        for record in logs::read(&file)?.1.take_while(|_| !is_over.get() && !invocation.stop.is_set()) {
            if let Record::Segment(segment) = record? {
                replay.play(&segment, &mut observe).map_err(|cause| cannot("replay", &file, cause))?;
            }
        }
    }
    let finished = written.and_then(|()| dump.map_or(Ok(()), |table| table.sheet.finish()));
    finished.map_err(|error| cannot("write", args.dump.as_deref().unwrap_or(&first), error))?;
    let (from, to) = span.ok_or_else(|| Error::new(format!("{} has no tick to replay", first.display())))?;
    let report = json!({ "ticks": ticks, "first_tick": from.0, "last_tick": to.0, "entities": entities, "differs_at": differs.map(|tick| tick.0) });
    let verdict = differs.map_or("every tick came out as it was recorded".into(), |tick| {
        format!("tick {tick} came out differently")
    });
    let rows = [
        ("ticks", format!("{ticks}, from {from} to {to}")),
        ("entities", format!("{entities} at the end")),
        ("outcome", verdict),
    ];
    invocation.output.report(&report, || figures(&rows))?;
    let cause = "the game's code has changed or is not deterministic, or the log's writer ran other code";
    differs.map_or(Ok(()), |tick| {
        Err(Error::new(format!("tick {tick} is not as it was recorded: {cause}")).into())
    })
}
