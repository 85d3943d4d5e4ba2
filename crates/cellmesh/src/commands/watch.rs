//! `watch`: one spectator, who prints what it is sent.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::time::{Duration, Instant};

use cellmesh_client::{Client as Machine, Event};
use cellmesh_wire::EntityId;
use cellmesh_wire::play::Visit;
use cellmesh_wire::stream::Frame;

use super::Invocation;
use super::args::WatchArgs;
use super::output::Failure;
use crate::Error;
use crate::client::Client;
use crate::table::{Line, Sheet, Table};

const POLL_PERIOD: Duration = Duration::from_millis(5);

/// Writes each entity whose update is newer than the last one written.
fn write_news(
    machine: &mut Machine,
    written: &mut BTreeMap<EntityId, Frame>,
    table: &mut Table<impl Write>,
) -> io::Result<()> {
    while let Some(event) = machine.poll_event() {
        if let Event::Left(id) = event {
            written.remove(&id);
        }
    }
    for seen in
        machine.view().iter().filter(|seen| written.insert(seen.id(), seen.updated()) != Some(seen.updated()))
    {
        let (time, record) = (machine.seconds_at(seen.updated()), &seen.record());
        table.write(&Line {
            time,
            id: seen.id(),
            kind: seen.kind(),
            cell: None,
            at: seen.position(seen.updated()),
            record,
        })?;
    }
    table.sheet.flush()
}

pub(super) fn run(args: &WatchArgs, invocation: &Invocation) -> Result<(), Failure> {
    super::wait_for_server(&args.server, args.token.as_deref(), &invocation.stop)?;
    let mut client = Client::enter(
        &args.server,
        &Visit::WatchIn(args.zone.zone.clone(), args.at),
        args.token.as_deref(),
        args.network.impairment(0),
    )?;
    let schema = client.machine.schema().ok_or_else(|| Error::new("the server sent no schema"))?;
    let mut table = Table::of_view(schema, Sheet::new(BufWriter::new(io::stdout()), invocation.output.json))?;
    let (started, mut written, mut connection) = (Instant::now(), BTreeMap::new(), Ok(()));
    let mut output = write_news(&mut client.machine, &mut written, &mut table);
    let is_over = || invocation.stop.is_set() || args.seconds.is_some_and(|span| started.elapsed() >= span);
    while output.is_ok() && connection.is_ok() && !is_over() {
        client.flush();
        std::thread::sleep(POLL_PERIOD);
        connection = client.receive_observed(|machine| {
            if output.is_ok() {
                output = write_news(machine, &mut written, &mut table);
            }
        });
    }
    output?;
    table.sheet.finish()?;
    Ok(connection?)
}
