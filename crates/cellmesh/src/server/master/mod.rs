//! The master on real sockets.

mod answers;

use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use cellmesh_master::{Master, Options, Refusal};
use cellmesh_net::http::{Admission, Answer, Call, Question, Site, SocketDoor};
use cellmesh_net::links::{LinkWaker, Secret};
use cellmesh_store::Standing;
use cellmesh_wire::node::Node;
use cellmesh_wire::{CellId, Time};
use serde_json::Value;

use super::clerk::Clerk;
use super::driver::{Driver, NodeOptions, log_as, spawn};
use super::keeper::{Keeper, Keeping, Reply};
use super::standby::Standby;
use super::{Provisioner, Status};
use crate::game::{inspector_pages, player_pages};
use crate::{Error, Game};

/// How long a checkpoint may take when a master or a mesh is to stop.
pub(super) const CHECKPOINT_PATIENCE: Duration = Duration::from_secs(30);

/// What the program that holds a master shares with its loop.
#[derive(Default)]
struct Shared {
    status: cellmesh_master::Status,
    drains: Vec<(CellId, std::sync::mpsc::Sender<Result<(), Refusal>>)>,
    checkpoints: Vec<Reply>,
}

/// Reaches a running master from another thread.
#[derive(Clone)]
pub(crate) struct MasterHandle {
    shared: Arc<Mutex<Shared>>,
    waker: LinkWaker,
}

impl MasterHandle {
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn status(&self) -> Status {
        Status(self.lock().status.clone())
    }

    pub fn drain(&self, cell: CellId) -> Result<(), Error> {
        let (reply, answer) = std::sync::mpsc::channel();
        self.lock().drains.push((cell, reply));
        self.waker.wake();
        let answer =
            answer.recv_timeout(Duration::from_secs(5)).map_err(|_| Error::new("the master has stopped"))?;
        answer.map_err(Error::new)
    }

    /// Has a checkpoint taken. The answer comes once it is written.
    pub fn checkpoint(&self) -> Receiver<Result<Value, String>> {
        let (reply, answer) = std::sync::mpsc::channel();
        self.lock().checkpoints.push(Box::new(move |outcome| _ = reply.send(outcome)));
        self.waker.wake();
        answer
    }
}

pub(crate) struct MasterNode {
    driver: Driver,
    master: Master,
    pub handle: MasterHandle,
    pub mesh_address: SocketAddr,
    pub admin_address: SocketAddr,
    pub provisioner: Option<Provisioner>,
    dump_calls: Vec<Call>,
    keeper: Option<Keeper>,
    /// There if other masters may share its store.
    standby: Option<Standby>,
    options: Options,
}

impl MasterNode {
    /// `players` is their listener, with the game whose pages it has and the door of a gateway on that port. `admin` is
    /// the operators' listener, with the secret that they must give, if any.
    pub fn bind(
        node: &NodeOptions,
        (options, keeping): (Options, &Keeping),
        players: (TcpListener, Option<&Game>, Option<SocketDoor>),
        admin: (TcpListener, Option<Secret>),
    ) -> Result<Self, Error> {
        let shared = keeping.shared_url().filter(|_| options.may_be_restart);
        let clerk = if shared.is_some() && keeping.from.is_none() { None } else { keeping.open()? };
        let mut driver = Driver::bind(node)?;
        let address = node.mesh_advertise.clone().unwrap_or_else(|| driver.links.local_address().to_string());
        let standby = shared.map(|url| Standby::new(url, address, node.secret.clone())).transpose()?;
        let options = Options {
            keeps_checkpoints: keeping.url.is_some(),
            checkpoint_period: keeping.period,
            ..options
        };
        let admission = Admission { guests: options.guests, token_key: options.token_key.clone() };
        driver.serve(players.0, Site::Public(player_pages(players.1), players.2, admission))?;
        let mut node = Self {
            admin_address: driver.serve(admin.0, Site::Admin(inspector_pages(), admin.1))?,
            mesh_address: driver.links.local_address(),
            handle: MasterHandle { shared: Arc::default(), waker: driver.links.waker() },
            keeper: None,
            driver,
            master: Master::new(options.clone()),
            standby,
            options,
            provisioner: None,
            dump_calls: Vec::new(),
        };
        clerk.map(|clerk| node.lead(clerk)).transpose()?;
        Ok(node)
    }

    /// Runs until it is stopped, and then takes a last checkpoint if it `saves`.
    pub fn run(mut self, saves: bool) -> Result<(), Error> {
        let (mut next_status, _span) = (Time(0), log_as("master", None));
        while !self.driver.stop.is_set() {
            if let (Some(standby), None) = (&mut self.standby, &self.keeper) {
                let Some(store) = standby.wait(&mut self.driver)? else { break };
                let mut clerk = Clerk::new(store);
                // A world that runs has no need of its last checkpoint.
                clerk.read_lineage().unwrap_or_else(|error| tracing::error!("{error}"));
                self.lead(clerk)?;
            }
            self.turn(&mut next_status)?;
        }
        if !saves || self.keeper.is_none() || self.master.origin().is_none() {
            return Ok(());
        }
        let (answer, asked) = (self.handle.checkpoint(), Instant::now());
        while asked.elapsed() < CHECKPOINT_PATIENCE {
            self.turn(&mut next_status)?;
            if self.keeper.is_none() {
                return Ok(());
            }
            match answer.try_recv() {
                // Its last cell has stopped too, and was kept until there was one.
                Ok(_) if self.master.origin().is_none() => return Ok(()),
                Ok(outcome) => {
                    return outcome
                        .map(drop)
                        .map_err(|error| Error::new(format!("the last checkpoint failed: {error}")));
                }
                Err(_) => {}
            }
        }
        Err(Error::new(format!(
            "the last checkpoint was not taken within {} s",
            CHECKPOINT_PATIENCE.as_secs()
        )))
    }

    fn lead(&mut self, mut clerk: Clerk) -> Result<(), Error> {
        let mut options = Options { saved: clerk.lineage.take(), ..self.options.clone() };
        if let Some(tenure) = clerk.store.tenure() {
            tracing::info!(term = tenure.term, "this master leads");
            (options.term, options.follows_a_silence) = (tenure.term, tenure.predecessor.is_some());
        }
        self.master = Master::new(options);
        self.keeper = Some(Keeper::start(clerk, self.driver.links.waker())?);
        Ok(())
    }

    /// Tells the machine how long its lease holds, and returns whether it has passed to another master.
    fn has_lost_the_lease(&mut self) -> bool {
        let tenure = self.keeper.as_ref().and_then(|keeper| keeper.tenure.as_ref());
        let standing = tenure.map(|tenure| tenure.standing());
        if let Some(Standing::Until(until)) = standing {
            self.master.hold_lease(self.driver.now(), self.driver.time_of(until));
        }
        standing == Some(Standing::Deposed) || self.master.is_deposed()
    }

    /// Drops all links, so that the nodes look for the new leader.
    fn step_down(&mut self) -> Result<(), Error> {
        const REASON: &str = "another master has taken the store's lease";
        self.standby.as_ref().ok_or_else(|| Error::new(REASON))?;
        tracing::warn!("{REASON}");
        self.driver.links.start_afresh();
        self.dump_calls.drain(..).for_each(|call| call.answer(Answer::Refused(REASON.into())));
        // Its thread may be waiting for a server that does not answer.
        let keeper = self.keeper.take();
        spawn("store", move || drop(keeper)).map(drop)
    }

    fn turn(&mut self, next_status: &mut Time) -> Result<(), Error> {
        if self.has_lost_the_lease() {
            return self.step_down();
        }
        self.driver.exchange(&mut self.master, Duration::MAX)?;
        let now = self.driver.now();
        self.master.handle_timeout(now);
        self.master.failure().map_or(Ok(()), |why| Err(Error::new(why)))?;
        while let Ok(call) = self.driver.calls.try_recv() {
            self.answer(now, call);
        }
        self.answer_dumps(now);
        let checkpoints = std::mem::take(&mut self.handle.lock().checkpoints);
        checkpoints.into_iter().for_each(|reply| self.ask_store(now, Question::Checkpoint, reply));
        self.keeper.iter_mut().try_for_each(|keeper| keeper.attend(now, &mut self.master))?;
        if let Some(provisioner) = self.provisioner.as_mut().filter(|_| !self.driver.stop.is_set()) {
            provisioner.attend(now, &mut self.master);
        }
        let mut shared = self.handle.lock();
        shared.drains.drain(..).for_each(|(cell, reply)| drop(reply.send(self.master.drain(now, cell))));
        if *next_status <= now {
            (shared.status, *next_status) = (self.master.status(now), now + Duration::from_millis(50));
        }
        Ok(())
    }
}
