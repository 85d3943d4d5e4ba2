//! `dev`: the whole mesh in one process, with live figures.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::time::{Duration, Instant};

use console::Term;

use super::admin::{describe, headline};
use super::args::{DEFAULT_ADMIN, DEFAULT_LISTEN, DEFAULT_MESH, DevArgs};
use super::catalogue::Games;
use super::network::NetworkArgs;
use super::output::{Failure, figures};
use super::swarm::Swarm;
use super::{Invocation, secret};
use crate::server::{Mesh, Status, Stop, fresh_seed};
use crate::{Error, Game};

const DEFAULT_CELLS: u16 = 4;
/// The bots that give a bare `dev` something to show.
const DEMO_BOTS: u16 = 100;
/// How often the figures are printed when the output is not a terminal.
const LINE_PERIOD: Duration = Duration::from_secs(2);

/// The usual port, or any if another program has it.
pub(super) fn usual_or_free(usual: &str) -> Result<SocketAddr, Error> {
    let usual: SocketAddr = usual.parse().map_err(Error::new)?;
    let is_free = TcpListener::bind(usual).is_ok() && UdpSocket::bind(usual).is_ok();
    Ok(SocketAddr::new(usual.ip(), if is_free { usual.port() } else { 0 }))
}

fn start(args: &DevArgs, (game, games): (&Game, &Games), takes_any_game: bool) -> Result<Mesh, Error> {
    let keeping = args.store.keeping();
    // A master tells stored worlds apart by their seeds.
    let usual_seed = if keeping.url.is_some() { fresh_seed() } else { 0 };
    let mut builder = Mesh::builder(game)
        .cells(args.cells.unwrap_or(DEFAULT_CELLS).into())
        .gateways(args.gateways.unwrap_or(1).into())
        .seed(args.seed.unwrap_or(usual_seed))
        .listen(args.listen.map_or_else(|| usual_or_free(DEFAULT_LISTEN), Ok)?)
        .admin(args.admin.map_or_else(|| usual_or_free(DEFAULT_ADMIN), Ok)?);
    if let Some(threads) = args.threads {
        builder = builder.threads(threads.into());
    }
    (builder.takes_local_cells, builder.takes_any_game) = (args.cells == Some(0), takes_any_game);
    if let Some(address) = args.mesh.or(DEFAULT_MESH.parse().ok().filter(|_| builder.takes_local_cells)) {
        builder = builder.mesh(address);
    }
    if let Some(address) = &args.advertise {
        builder = builder.advertise(address);
    }
    if let Some(secret) = secret() {
        builder = builder.secret(&secret);
    }
    builder.access = args.certificate.added_to(args.tokens.access(!args.no_guests)?);
    builder.keeping = keeping;
    builder.logs = args.logs.clone().map(|folder| (folder, games.settings()));
    builder.scaling = args.scaling.scaling(args.cells.unwrap_or(DEFAULT_CELLS));
    builder.start()
}

pub(super) fn run(args: DevArgs, invocation: &Invocation) -> Result<(), Failure> {
    let Invocation { games, output, .. } = invocation;
    let game = games.build()?;
    let is_demo = args == DevArgs::default() && game.has_bots() && !games.has_settings() && !output.json;
    let bots = args.bots.unwrap_or(if is_demo { DEMO_BOTS } else { 0 });
    let has_no_cells = args.cells == Some(0);
    if has_no_cells && (bots > 0 || args.scaling.scaling(0).is_some()) {
        let problem = "--cells 0 goes with neither --bots nor --max-cells; run `bots` once a cell has joined";
        return Err(Error::new(problem).into());
    }
    let mut mesh = start(&args, (&game, games), has_no_cells && !games.is_chosen() && !games.has_settings())?;

    let mut addresses = vec![("play in a browser at", mesh.url()), ("inspect the mesh at", mesh.admin_url())];
    addresses.extend(
        (has_no_cells || secret().is_some()).then(|| ("nodes join at", mesh.master_address().to_owned())),
    );
    match output.json {
        true => write!(io::stderr(), "{}", figures(&addresses))?,
        false => write!(io::stdout(), "{}", figures(&addresses))?,
    }

    let (mut swarm, bots_stop) = (
        Swarm::new(&mesh.url(), bots.into(), args.seed.unwrap_or(0), NetworkArgs::default())?,
        Stop::default(),
    );
    let status = std::thread::scope(|scope| {
        let playing = scope.spawn(|| {
            swarm.give_minds(game.clone());
            while bots > 0 && !bots_stop.is_set() {
                swarm.play_one_tick()?;
            }
            Ok::<_, Error>(())
        });
        let status = show(&mut mesh, args.seconds, invocation, || bots > 0 && playing.is_finished());
        bots_stop.set();
        playing.join().unwrap_or_else(|_| Err(Error::new("a bot has panicked")))?;
        status
    })?;
    mesh.stop()?;
    output.report(&status.0, || describe(&status.0))
}

/// Shows the figures until it is time to stop, and returns the last.
fn show(
    mesh: &mut Mesh,
    span: Option<Duration>,
    invocation: &Invocation,
    has_failed: impl Fn() -> bool,
) -> Result<Status, Failure> {
    let (started, mut next_line) = (Instant::now(), Duration::ZERO);
    let (terminal, json) = (Term::stdout(), invocation.output.json);
    let is_live = terminal.is_term() && !json;
    loop {
        let status = mesh.status();
        if status.is_err()
            || invocation.stop.is_set()
            || has_failed()
            || span.is_some_and(|span| started.elapsed() >= span)
        {
            if is_live {
                draw(&terminal, "")?;
            }
            return Ok(status?);
        }
        let Status(status) = status?;
        if is_live {
            draw(&terminal, &format!("{}\nCtrl-C stops it.", describe(&status)))?;
        } else if !json && started.elapsed() >= next_line {
            next_line += LINE_PERIOD;
            writeln!(io::stdout(), "{}", headline(&status))?;
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Draws below the cursor's line and returns to it, so that a line of the log lands above the figures and stays.
fn draw(terminal: &Term, text: &str) -> io::Result<()> {
    let (rows, columns) = terminal.size();
    let lines: Vec<_> = text.lines().take(usize::from(rows).saturating_sub(1)).collect();
    let mut screen = Term::buffered_stdout();
    screen.clear_to_end_of_screen()?;
    for line in &lines {
        write!(screen, "\n{}", console::truncate_str(line, columns.into(), ""))?;
    }
    screen.move_cursor_up(lines.len())?;
    write!(screen, "\r")?;
    Term::flush(&screen)
}
