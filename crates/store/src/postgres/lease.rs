//! Which master leads. The leader counts up a number in one row, and another may take its place after it has watched that
//! number stand still for longer than the leader trusts it. So no two clocks are ever compared.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio_postgres::types::Type;

use super::session::Session;
use super::target::Target;
use super::{Postgres, prepare};
use crate::{Cause, Store, StoreError};

const BEAT: Duration = Duration::from_millis(500);
/// How long a leader trusts a beat, from before it sent it.
const TRUSTED: Duration = Duration::from_secs(2);
/// How long another must see none.
const FORFEITED: Duration = Duration::from_millis(2500);
/// How often a [`Candidate`] should try.
pub const CANDIDATE_PERIOD: Duration = Duration::from_millis(200);

/// What has come of a try for the lease.
pub enum Bid {
    /// The store, which is held until it is dropped.
    Won(Box<dyn Store>),
    /// The card of the master that has it, and whether that has shown a sign of life.
    Held(String, bool),
}

/// A master that would like to lead.
pub struct Candidate {
    session: Session,
    /// The last term and beat that it has seen, and since when.
    seen: Option<((i64, i64), Instant)>,
    has_seen_life: bool,
}

impl Candidate {
    /// Connects, and makes the tables if there are none.
    pub fn connect(url: &str) -> Result<Self, StoreError> {
        let mut session = Session::new(Target::parse(url)?)?;
        prepare(&mut session)?;
        Ok(Self { session, seen: None, has_seen_life: false })
    }

    /// Takes the lease if it is free or forfeited. `card` tells other masters who has it.
    pub fn bid(&mut self, card: &str) -> Result<Bid, StoreError> {
        // A leader that could not reach the server either gets its whole time again.
        let seen = self.seen.take();
        let (state, leader): ((i64, i64), Option<String>) = self.session.run(TRUSTED, async |client| {
            let row = client.query_typed_one("SELECT term, beat, leader FROM cellmesh_world", &[]).await?;
            Ok(((row.try_get(0)?, row.try_get(1)?), row.try_get(2)?))
        })?;
        self.has_seen_life |= seen.is_some_and(|seen| seen.0 != state);
        let since = seen.filter(|seen| seen.0 == state).map_or_else(Instant::now, |seen| seen.1);
        self.seen = Some((state, since));
        if let Some(leader) = leader.clone().filter(|_| since.elapsed() < FORFEITED) {
            return Ok(Bid::Held(leader, self.has_seen_life));
        }
        // A later release may have migrated the tables while this master stood by.
        prepare(&mut self.session)?;
        let sent = Instant::now();
        let taken = self.session.run(TRUSTED, async |client| {
            let sql = "UPDATE cellmesh_world SET term = term + 1, leader = $1 WHERE term = $2 AND beat = $3";
            client
                .execute_typed(sql, &[(&card, Type::TEXT), (&state.0, Type::INT8), (&state.1, Type::INT8)])
                .await
        })?;
        if taken == 0 {
            return Ok(Bid::Held(leader.unwrap_or_default(), true));
        }
        let standing = Arc::new(Mutex::new(Standing::Until(sent + TRUSTED)));
        let tenure = Tenure { term: state.0 as u64 + 1, predecessor: leader, standing };
        let target = &self.session.target;
        let lease = Lease::keep(tenure, Session::new(target.clone())?)?;
        Ok(Bid::Won(Box::new(Postgres::new(Session::new(target.clone())?, lease))))
    }

    /// Waits until the lease is forfeited, and fails if its holder lives.
    pub(crate) fn insist(mut self) -> Result<Box<dyn Store>, StoreError> {
        loop {
            match self.bid("")? {
                Bid::Won(store) => return Ok(store),
                Bid::Held(_, true) => return Err(self.session.target.failed(Cause::InUse)),
                Bid::Held(_, false) => std::thread::sleep(CANDIDATE_PERIOD),
            }
        }
    }
}

/// Whether a master leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// No other does before this time. After it, nothing is known until the lease is renewed.
    Until(Instant),
    /// Another has taken the lease.
    Deposed,
}

/// One master's time as the leader.
#[derive(Clone, Debug)]
pub struct Tenure {
    /// Above that of every earlier leader, and from 1.
    pub term: u64,
    /// The card of the leader before, if that fell silent and did not resign.
    pub predecessor: Option<String>,
    standing: Arc<Mutex<Standing>>,
}

impl Tenure {
    /// How things stand now.
    pub fn standing(&self) -> Standing {
        *self.standing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, standing: Standing) {
        *self.standing.lock().unwrap_or_else(PoisonError::into_inner) = standing;
    }
}

/// Renews a tenure on a thread and a connection of its own, where no save can hold it up, and resigns when dropped.
pub struct Lease {
    pub tenure: Tenure,
    renewal: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lease {
    fn keep(tenure: Tenure, mut session: Session) -> Result<Self, StoreError> {
        let ((stop, stopped), kept, target) = (channel(), tenure.clone(), session.target.clone());
        let thread = std::thread::Builder::new().name("lease".into()).spawn(move || {
            let mut update = |change: &str| {
                let sql = format!("UPDATE cellmesh_world SET {change} WHERE term = {}", kept.term);
                session.run(TRUSTED, async |client| client.execute_typed(&sql, &[]).await)
            };
            let mut is_failing = false;
            loop {
                let sent = Instant::now();
                let outcome = update("beat = beat + 1");
                match &outcome {
                    Ok(0) => return kept.set(Standing::Deposed),
                    Ok(_) => kept.set(Standing::Until(sent + TRUSTED)),
                    Err(error) if !is_failing => tracing::warn!("cannot renew the lease: {error}"),
                    Err(_) => {}
                }
                is_failing = outcome.is_err();
                if stopped.recv_timeout(BEAT.saturating_sub(sent.elapsed())) != Err(RecvTimeoutError::Timeout)
                {
                    break;
                }
            }
            kept.set(Standing::Deposed);
            if !is_failing {
                let _ = update("leader = NULL");
            }
        });
        let thread = thread.map_err(|error| target.failed(Cause::System(error.to_string())))?;
        Ok(Self { tenure, renewal: Some((stop, thread)) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.renewal.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
