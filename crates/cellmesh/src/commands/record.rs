//! `record`: an observer that writes a trace.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cellmesh_wire::schema::KindIndex;
use cellmesh_wire::token::DEFAULT_WORLD;
use clap::Args;
use glam::DVec3;
use serde_json::json;

use super::Invocation;
use super::args::{ZoneArgs, point, seconds};
use super::output::{Failure, figures};
use crate::error::cannot;
use crate::service::{Observer, ObserverBuilder, spectator_token};
use crate::table::{Line, Sheet, Table};
use crate::{EntityId, Error};

const POLL_PERIOD: Duration = Duration::from_millis(5);
/// An entity of which nothing is said for this long has been at rest. The slowest rate of one that moves is higher.
const REST_S: f64 = 4.0;

#[derive(Args)]
pub(super) struct RecordArgs {
    /// The trace to write, which must not exist
    file: PathBuf,
    /// http:// or https:// and the --listen address of `dev` or a master
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:4700")]
    server: String,
    /// A token with the right to spectate [default: one made with CELLMESH_TOKEN_SECRET or CELLMESH_SECRET; else a guest]
    #[arg(long)]
    token: Option<String>,
    #[command(flatten)]
    zone: ZoneArgs,
    /// The world's name, for a token that is made
    #[arg(long, value_name = "NAME", default_value = DEFAULT_WORLD)]
    world: String,
    /// The lower corner of the box to record [default: all that is seen from within the game's bounds]
    #[arg(long, value_name = "X,Y[,Z]", value_parser = point, allow_hyphen_values = true, requires = "to")]
    from: Option<DVec3>,
    /// Its upper corner. If neither has a height, the box has no top or bottom
    #[arg(long, value_name = "X,Y[,Z]", value_parser = point, allow_hyphen_values = true, requires = "from")]
    to: Option<DVec3>,
    /// The longest side of a tile, each of which has a client's budget [default: a quarter of the box's]
    #[arg(long, value_name = "SIDE")]
    tile: Option<f64>,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
}

/// An entity's last row.
struct Last {
    time: f64,
    kind: KindIndex,
    at: Option<DVec3>,
    record: Vec<u8>,
    /// When it was last in view and not known to be moving.
    stood_until: f64,
}

struct Recorder<W: Write> {
    table: Table<W>,
    present: BTreeMap<EntityId, Last>,
    rows: u64,
}

impl<W: Write> Recorder<W> {
    fn write(&mut self, id: EntityId, time: f64, Last { kind, at, record, .. }: &Last) -> io::Result<()> {
        self.rows += 1;
        self.table.write(&Line { time, id: id.0, kind: *kind, cell: None, at: *at, record })
    }

    /// Nothing is said of an entity at rest, and a trace needs a row at the end of that.
    fn end_rest(&mut self, id: EntityId, last: &Last, least_s: f64) -> io::Result<()> {
        if last.stood_until > last.time + least_s { self.write(id, last.stood_until, last) } else { Ok(()) }
    }

    fn take(&mut self, observer: &Observer) -> io::Result<()> {
        let (mut before, now) = (std::mem::take(&mut self.present), observer.time());
        let period_s = 1.0 / observer.schema.rules.update_rate();
        for view in observer.entities() {
            let (id, seen, time) = (view.id(), view.seen, view.updated_at());
            let mut last = match before.remove(&id) {
                Some(last) if time <= last.time => last,
                known => {
                    if let Some(last) = known {
                        let stood_until = last.stood_until.min(time - period_s);
                        self.end_rest(id, &Last { stood_until, ..last }, REST_S)?;
                    }
                    let at = seen.position(seen.updated());
                    let last = Last { time, kind: seen.kind(), at, record: seen.record(), stood_until: time };
                    self.write(id, time, &last)?;
                    last
                }
            };
            if seen.velocity() == DVec3::ZERO {
                last.stood_until = now;
            }
            self.present.insert(id, last);
        }
        before.iter().try_for_each(|(&id, last)| self.end_rest(id, last, 0.0))
    }

    fn finish(mut self) -> io::Result<u64> {
        std::mem::take(&mut self.present).iter().try_for_each(|(&id, last)| self.end_rest(id, last, 0.0))?;
        self.table.sheet.finish().map(|()| self.rows)
    }
}

fn connect(args: &RecordArgs, invocation: &Invocation) -> Result<Observer, Error> {
    let has_key = super::secret().is_some()
        || std::env::var_os("CELLMESH_TOKEN_SECRET").is_some_and(|it| !it.is_empty());
    let token = match &args.token {
        None if has_key => Some(spectator_token(&super::token::signing_key(&args.world)?)?),
        given => given.clone(),
    };
    super::wait_for_server(&args.server, token.as_deref(), &invocation.stop)?;
    let builder = Observer::builder(&args.server).zone(&args.zone.zone.to_string());
    let builder = args.tile.into_iter().fold(builder, ObserverBuilder::tile);
    let builder = match args.from.zip(args.to) {
        Some((low, high)) if low.z == 0.0 && high.z == 0.0 => builder.within(low.truncate(), high.truncate()),
        Some((low, high)) => builder.within(low, high),
        None => builder,
    };
    token.iter().fold(builder, |builder, token| builder.token(token)).connect()
}

pub(super) fn run(args: &RecordArgs, invocation: &Invocation) -> Result<(), Failure> {
    let failed = |error: io::Error| cannot("write", &args.file, error);
    let mut observer = connect(args, invocation)?;
    let sheet = Sheet::new(BufWriter::new(File::create_new(&args.file).map_err(failed)?), false);
    let table = Table::of_view(&observer.schema, sheet).map_err(failed)?;
    let mut recorder = Recorder { table, present: BTreeMap::new(), rows: 0 };
    let (started, mut received) = (Instant::now(), Ok(true));
    let is_over = || invocation.stop.is_set() || args.seconds.is_some_and(|span| started.elapsed() >= span);
    while let Ok(has_news) = received {
        if has_news {
            recorder.take(&observer).and_then(|()| recorder.table.sheet.flush()).map_err(failed)?;
        }
        if is_over() {
            break;
        }
        std::thread::sleep(POLL_PERIOD);
        received = observer.receive();
    }
    let (rows, tiles) = (recorder.finish().map_err(failed)?, observer.tiles());
    received.map_err(|error| Error::new(format!("the trace ends early, after {rows} rows: {error}")))?;
    invocation.output.report(&json!({ "rows": rows, "tiles": tiles }), || {
        figures(&[("rows", rows.to_string()), ("tiles", tiles.to_string())])
    })
}
