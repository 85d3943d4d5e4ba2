//! The store in a PostgreSQL database, which several masters share.
//!
//! No transaction ever waits for its client, so a master that stands still holds no lock. A checkpoint's parts are sent
//! one by one, and count for nothing until one last message lists them.

mod lease;
mod session;
mod target;

use std::time::{Duration, SystemTime};

use cellmesh_wire::Tick;
use cellmesh_wire::checkpoint::Checkpoint;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::Type;

use self::lease::Lease;
pub use self::lease::{Bid, CANDIDATE_PERIOD, Candidate, Standing, Tenure};
use self::session::Session;
use crate::format::{self, VERSION};
use crate::parts::{PART_BYTES, Parts};
use crate::{Cause, CheckpointId, KEPT_CHECKPOINTS, Store, StoreError, Summary};

/// How long one statement may take.
const PATIENCE: Duration = Duration::from_secs(20);

/// The lock keeps two masters that start together from both making them.
const TABLES: &str = "
SELECT pg_advisory_xact_lock(1668117352);
CREATE TABLE IF NOT EXISTS cellmesh_world (
    one boolean PRIMARY KEY DEFAULT true CHECK (one), format integer NOT NULL, incarnation bigint NOT NULL DEFAULT 0,
    term bigint NOT NULL DEFAULT 0, beat bigint NOT NULL DEFAULT 0, leader text, stamp bigint NOT NULL DEFAULT 0
);
CREATE TABLE IF NOT EXISTS cellmesh_checkpoints (
    id bigint PRIMARY KEY, place bigint NOT NULL, upload bigint NOT NULL, tick bigint NOT NULL,
    saved_at_ms bigint NOT NULL, entities bigint NOT NULL
);
CREATE TABLE IF NOT EXISTS cellmesh_parts (upload bigint, part bigint, bytes bytea NOT NULL, PRIMARY KEY (upload, part));";

fn prepare(session: &mut Session) -> Result<(), StoreError> {
    let format: i32 = session.run(PATIENCE, async |client| {
        // A later schema of the search path may have another world's.
        let is_new = "SELECT to_regclass(quote_ident(current_schema()) || '.cellmesh_world') IS NULL";
        if client.query_typed_one(is_new, &[]).await?.try_get(0)? {
            let row =
                format!("INSERT INTO cellmesh_world (format) VALUES ({VERSION}) ON CONFLICT DO NOTHING");
            client.batch_execute(&format!("{TABLES}{row}")).await?;
        }
        client.query_typed_one("SELECT format FROM cellmesh_world", &[]).await?.try_get(0)
    })?;
    match format as u32 {
        ..=VERSION => Ok(()),
        newer => Err(session.target.failed(Cause::Newer(newer))),
    }
}

struct Postgres {
    session: Session,
    lease: Lease,
    /// That of the last write: the term, and below it a count.
    stamp: i64,
}

impl Postgres {
    fn new(session: Session, lease: Lease) -> Self {
        Self { session, stamp: (lease.tenure.term as i64) << 32, lease }
    }

    fn next_stamp(&mut self) -> i64 {
        self.stamp += 1;
        self.stamp
    }

    /// Runs statements as one transaction, and gives the last number that they return. It breaks a constraint, and does
    /// nothing, if another master has taken the lease, or if it has been so long on its way that a later write is done.
    fn write(&mut self, stamp: i64, statements: &str) -> Result<Option<u64>, StoreError> {
        let term = self.lease.tenure.term;
        let sql = format!(
            "UPDATE cellmesh_world SET stamp = CASE WHEN term = {term} AND stamp < {stamp} THEN {stamp} END; {statements}"
        );
        let answers = self.session.run(PATIENCE, async |client| client.simple_query(&sql).await)?;
        Ok(answers.iter().rev().find_map(|answer| match answer {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()??.parse().ok(),
            _ => None,
        }))
    }

    /// Each checkpoint, newest first, with the number of its parts' upload.
    fn catalogue(&mut self) -> Result<Vec<(Summary, i64)>, StoreError> {
        self.session.run(PATIENCE, async |client| {
            let sql = "SELECT id, tick, saved_at_ms, entities, upload FROM cellmesh_checkpoints ORDER BY place DESC LIMIT 65536";
            let entry = |row: tokio_postgres::Row| {
                let count = |column| row.try_get(column).map(|number: i64| number.max(0) as u64);
                let saved_at = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(count(2)?));
                let summary = Summary {
                    id: CheckpointId(count(0)?),
                    tick: Tick(row.try_get(1)?),
                    saved_at: saved_at.unwrap_or(SystemTime::UNIX_EPOCH),
                    entities: count(3)?,
                };
                Ok((summary, row.try_get(4)?))
            };
            client.query_typed(sql, &[]).await?.into_iter().map(entry).collect()
        })
    }

    fn failed(&self, cause: Cause) -> StoreError {
        self.session.target.failed(cause)
    }
}

impl Store for Postgres {
    fn save(&mut self, checkpoint: &Checkpoint) -> Result<CheckpointId, StoreError> {
        let bytes = format::encode(checkpoint).map_err(|error| self.failed(Cause::Unwritable(error)))?;
        // Once this is done no earlier write can come late, so the parts that none has listed are of no use.
        let sweep =
            "DELETE FROM cellmesh_parts WHERE upload NOT IN (SELECT upload FROM cellmesh_checkpoints)";
        let (fence, upload, term) = (self.next_stamp(), self.next_stamp(), self.lease.tenure.term);
        self.write(fence, "")?;
        let sweep = format!("{sweep} AND upload < {upload}");
        self.session.run(PATIENCE, async |client| client.batch_execute(&sweep).await)?;
        for (part, bytes) in bytes.chunks(PART_BYTES).enumerate() {
            let sql = format!(
                "INSERT INTO cellmesh_parts SELECT {upload}, {part}, $1 FROM cellmesh_world WHERE term = {term}"
            );
            self.session
                .run(PATIENCE, async |client| client.execute_typed(&sql, &[(&bytes, Type::BYTEA)]).await)?;
        }
        let saved_at_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let (incarnation, tick, entities) =
            (checkpoint.incarnation, checkpoint.tick.0, checkpoint.entity_count());
        let statements = format!(
            "UPDATE cellmesh_world SET incarnation = GREATEST(incarnation, {incarnation});
             INSERT INTO cellmesh_checkpoints SELECT COALESCE(MAX(id), 0) + 1, {upload}, {upload}, {tick}, {saved_at_ms}, {entities}
                 FROM cellmesh_checkpoints RETURNING id;
             DELETE FROM cellmesh_checkpoints
                 WHERE id NOT IN (SELECT id FROM cellmesh_checkpoints ORDER BY place DESC LIMIT {KEPT_CHECKPOINTS})"
        );
        let id = self.write(upload, &statements)?;
        id.map(CheckpointId)
            .ok_or_else(|| self.failed(Cause::System("the server gave the checkpoint no id".into())))
    }

    fn list(&mut self) -> Result<Vec<Summary>, StoreError> {
        Ok(self.catalogue()?.into_iter().map(|entry| entry.0).collect())
    }

    fn load(&mut self, id: CheckpointId) -> Result<Checkpoint, StoreError> {
        let catalogue = self.catalogue()?;
        let missing = || Cause::NoSuchCheckpoint(id, catalogue.iter().map(|entry| entry.0.id).collect());
        let &(summary, upload) =
            catalogue.iter().find(|entry| entry.0.id == id).ok_or_else(|| self.failed(missing()))?;
        let mut parts = Parts::of(summary);
        for part in 0.. {
            let sql = format!("SELECT bytes FROM cellmesh_parts WHERE upload = {upload} AND part = {part}");
            let bytes = self.session.run(PATIENCE, async |client| {
                client.query_typed_opt(&sql, &[]).await?.map(|row| row.try_get::<_, Vec<u8>>(0)).transpose()
            })?;
            let Some(bytes) = bytes else { break };
            parts.add(&bytes).map_err(|cause| self.failed(cause))?;
        }
        parts.decode().map_err(|cause| self.failed(cause))
    }

    fn restore(&mut self, id: CheckpointId) -> Result<(), StoreError> {
        self.load(id)?;
        let stamp = self.next_stamp();
        self.write(stamp, &format!("UPDATE cellmesh_checkpoints SET place = {stamp} WHERE id = {id}"))
            .map(drop)
    }

    fn next_incarnation(&mut self) -> Result<u32, StoreError> {
        let stamp = self.next_stamp();
        let next = self
            .write(stamp, "UPDATE cellmesh_world SET incarnation = incarnation + 1 RETURNING incarnation")?;
        next.and_then(|next| next.try_into().ok()).ok_or_else(|| self.failed(Cause::NoIncarnationLeft))
    }

    fn tenure(&self) -> Option<Tenure> {
        Some(self.lease.tenure.clone())
    }
}
