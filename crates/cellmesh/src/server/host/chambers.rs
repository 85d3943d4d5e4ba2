//! The thread for what must not hold up a host's ticks: replaying logs, and writing them.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use cellmesh_host::Event;
use cellmesh_host::audit::{Court, Evidence, Ruling};
use cellmesh_host::keys::{Foundation, Notary};
use cellmesh_host::log::Record;
use cellmesh_wire::CellId;

use crate::server::driver::spawn;
use crate::server::logs::{self, LogWriter};
use crate::{Error, Game};

/// The most cases and records that wait for the court's thread.
const MAX_WAITING: usize = 4096;
/// How often the folder of evidence is looked at.
const WATCH_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Chambers {
    events: Sender<Event>,
    /// How many of those have yet to be taken.
    waiting: Arc<AtomicUsize>,
    pub findings: Receiver<Finding>,
    thread: JoinHandle<()>,
}

pub(super) enum Finding {
    Ruling(Ruling),
    Evidence(Box<Evidence>),
}

struct Judge {
    court: Court,
    world: Foundation,
    log: Option<LogWriter>,
    evidence: PathBuf,
    /// The files there that have been read, each with when it was written.
    read: BTreeMap<PathBuf, Option<SystemTime>>,
    findings: Sender<Finding>,
}

impl Judge {
    fn run(mut self, events: &Receiver<Event>, waiting: &AtomicUsize) {
        let mut watched = Instant::now();
        loop {
            match events.recv_timeout(WATCH_PERIOD) {
                Ok(event) => {
                    waiting.fetch_sub(1, Relaxed);
                    self.handle(event).unwrap_or_else(|error| tracing::error!("{error}"));
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if watched.elapsed() >= WATCH_PERIOD {
                watched = Instant::now();
                for path in logs::list(&self.evidence).unwrap_or_default() {
                    self.read_evidence(&path).unwrap_or_else(|error| tracing::warn!("{error}"));
                }
            }
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), Error> {
        match event {
            // Evidence reaches every host, so a case that brought a court down would end the world.
            Event::Case(case) => {
                let dismissal = case.dismissal();
                let ruling = catch_unwind(AssertUnwindSafe(|| self.court.hear(case))).unwrap_or(dismissal);
                drop(self.findings.send(Finding::Ruling(ruling)));
            }
            Event::Record(record) => {
                let Some(mut log) = self.log.take() else { return Ok(()) };
                log.write(&record).map_err(|error| {
                    Error::new(format!("{error}. The host goes on, and only its witness has its log"))
                })?;
                self.log = Some(log);
            }
            Event::Expelled(conviction) => {
                tracing::warn!("host {} is expelled for {conviction}", conviction.evidence.host());
                logs::write_evidence(&self.evidence, &self.world, &conviction.evidence)?;
            }
            Event::Suspected(host, grounds) => {
                tracing::warn!("host {host} is suspected of {grounds}; a bad link looks the same")
            }
            Event::Probe(_) => {}
        }
        Ok(())
    }

    fn read_evidence(&mut self, path: &Path) -> Result<(), Error> {
        let written = path.metadata().and_then(|metadata| metadata.modified()).ok();
        if self.read.insert(path.into(), written) == Some(written) {
            return Ok(());
        }
        let (first, records) = logs::read(path)?;
        for record in records.filter(|_| matches!(&first, Record::World(world, _) if *world == self.world)) {
            if let Record::Evidence(evidence) = record? {
                drop(self.findings.send(Finding::Evidence(Box::new(evidence))));
            }
        }
        Ok(())
    }
}

impl Chambers {
    pub fn open(game: &Game, world: &Foundation, me: CellId, folder: &Path) -> Result<Self, Error> {
        let (game, world, [logs, evidence]) =
            (game.clone(), world.clone(), ["logs", "evidence"].map(|name| folder.join(name)));
        [&logs, &evidence].into_iter().try_for_each(|folder| logs::make_folder(folder))?;
        let ((sender, events), (findings, receiver)) = (channel(), channel());
        let waiting = Arc::new(AtomicUsize::new(0));
        let taken = waiting.clone();
        let stem = format!("host-{me}-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
        let thread = spawn("court", move || {
            let log = Some(LogWriter::new(&logs, &stem, Record::World(world.clone(), me)));
            if let Ok(court) = game.court(&world, Notary::default()) {
                Judge { court, world, log, evidence, read: BTreeMap::new(), findings }.run(&events, &taken);
            }
        })?;
        Ok(Self { events: sender, waiting, findings: receiver, thread })
    }

    pub fn give(&self, event: Event) -> Result<(), Error> {
        // Cases are few, and must be heard. What only the disk wants is dropped if that cannot keep up.
        if !matches!(event, Event::Record(Record::Statement(_)))
            || self.waiting.load(Relaxed) < MAX_WAITING / 2
        {
            let has_room = self.waiting.fetch_add(1, Relaxed) < MAX_WAITING;
            if !has_room || self.events.send(event).is_err() {
                return Err(Error::new("this host cannot keep up with writing and checking logs"));
            }
        }
        Ok(())
    }

    /// Waits until all has been written.
    pub fn close(self) {
        drop(self.events);
        let _ = self.thread.join();
    }
}
