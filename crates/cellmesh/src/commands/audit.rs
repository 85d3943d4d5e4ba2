//! `audit`: hosts' logs are replayed with the game's code, and held against all that each has told the others.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use cellmesh_host::audit::{Findings, Inquest};
use cellmesh_host::keys::{Foundation, Hash, Notary};
use cellmesh_host::log::Record;
use serde::Serialize;

use super::Invocation;
use super::output::{Failure, figures, printable};
use crate::Error;
use crate::error::cannot;
use crate::server::logs;

/// How deep in a folder logs are looked for.
const MAX_DEPTH: usize = 8;
/// All the logs of one world are held in memory, so they may have at most so many bytes.
const MAX_BYTES: u64 = 4 << 30;

#[derive(Serialize)]
struct Conviction {
    host: u32,
    key: String,
    charge: String,
    tick: i64,
    detail: &'static str,
    evidence: PathBuf,
}

#[derive(Serialize)]
struct Suspicion {
    host: u32,
    grounds: String,
    by: Vec<u32>,
}

#[derive(Default, Serialize)]
struct Report {
    convicted: Vec<u32>,
    suspected: Vec<u32>,
    worlds: usize,
    hosts: usize,
    segments: usize,
    statements: usize,
    /// Records that prove nothing, and files that could not be read to their ends.
    unsigned: usize,
    unreadable: Vec<String>,
    convictions: Vec<Conviction>,
    suspicions: Vec<Suspicion>,
}

impl Report {
    fn describe(&self) -> String {
        let Self { hosts, segments, statements, unsigned, .. } = self;
        let runs = if self.worlds > 1 { format!(" in {} worlds", self.worlds) } else { String::new() };
        let mut rows = vec![(
            "replayed",
            format!("{segments} segments of {hosts} hosts' logs{runs}, against {statements} statements"),
        )];
        rows.extend(
            (*unsigned > 0).then(|| {
                ("ignored", format!("{unsigned} records that are damaged, forged or prove nothing"))
            }),
        );
        rows.retain(|row| row.0 != "replayed" || *hosts > 0);
        rows.extend(self.unreadable.iter().map(|cause| ("unreadable", printable(cause))));
        for Conviction { host, key, charge, tick, detail, evidence } in &self.convictions {
            rows.push(("convicted", format!("host {host} of {charge} in tick {tick}: {detail}")));
            rows.extend([
                ("  its key", key.clone()),
                ("  evidence", printable(&evidence.display().to_string())),
            ]);
        }
        for Suspicion { host, grounds, by } in &self.suspicions {
            let by = by.iter().fold(String::new(), |mut text, host| (write!(text, " {host}"), text).1);
            rows.push(("suspected", format!("host {host} of {grounds}, by{by}")));
        }
        rows.extend(
            [("convicted", &self.convicted), ("suspected", &self.suspected)]
                .into_iter()
                .filter(|it| it.1.is_empty())
                .map(|it| (it.0, "nobody".into())),
        );
        figures(&rows)
    }

    /// `keep` writes a conviction's evidence, and says where.
    fn add(
        &mut self,
        findings: Findings,
        keep: impl Fn(&cellmesh_host::audit::Evidence) -> Result<PathBuf, Error>,
    ) -> Result<(), Error> {
        let Findings { hosts, segments, statements, unsigned, convicted, suspected } = findings;
        (self.worlds, self.hosts, self.segments) =
            (self.worlds + 1, self.hosts + hosts, self.segments + segments);
        (self.statements, self.unsigned) = (self.statements + statements, self.unsigned + unsigned);
        for (host, it) in convicted {
            let (key, charge, evidence) = (it.key().to_string(), it.charge.to_string(), keep(&it.evidence)?);
            self.convicted.push(host.0);
            self.convictions.push(Conviction {
                host: host.0,
                key,
                charge,
                tick: it.tick.0,
                detail: it.detail,
                evidence,
            });
        }
        for (host, grounds) in suspected {
            self.suspected.push(host.0);
            let suspicions = grounds
                .into_iter()
                .map(|(grounds, by)| (grounds.to_string(), by.into_iter().map(|by| by.0).collect()));
            self.suspicions.extend(suspicions.map(|(grounds, by)| Suspicion { host: host.0, grounds, by }));
        }
        Ok(())
    }
}

fn find_logs(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    found.append(&mut logs::list(folder)?);
    for entry in std::fs::read_dir(folder)?.filter(|_| depth < MAX_DEPTH) {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            find_logs(&entry.path(), depth + 1, found)?;
        }
    }
    Ok(())
}

pub(super) fn run(path: &Path, invocation: &Invocation) -> Result<(), Failure> {
    let (mut files, mut report) = (Vec::new(), Report::default());
    match path.is_file() {
        true => files.push(path.to_owned()),
        false => find_logs(path, 0, &mut files).map_err(|error| cannot("read", path, error))?,
    }
    let mut worlds = BTreeMap::<Hash, (Foundation, Vec<PathBuf>)>::new();
    for file in files {
        match logs::read(&file).map(|read| read.0) {
            Ok(Record::World(world, _)) if world.is_sound() => {
                worlds.entry(world.name()).or_insert((world, Vec::new())).1.push(file)
            }
            Ok(Record::Cell(_)) => report
                .unreadable
                .push(format!("{} is the log of a cluster's cell, which is for `replay`", file.display())),
            Ok(_) => {
                report.unreadable.push(format!("{} names no world that a founder has signed", file.display()))
            }
            Err(error) => report.unreadable.push(error.to_string()),
        }
    }
    if worlds.is_empty() {
        let none = format!("there are no hosts' logs in {}", path.display());
        return Err(Error::new(report.unreadable.into_iter().next().unwrap_or(none)).into());
    }
    for (world, files) in worlds.into_values() {
        if files.iter().filter_map(|file| file.metadata().ok()).map(|it| it.len()).sum::<u64>() > MAX_BYTES {
            return Err(Error::new(format!(
                "one world's logs have over {} GB: audit those of fewer hours at a time",
                MAX_BYTES >> 30
            ))
            .into());
        }
        let mut court = invocation.games.build_recipe(&world.recipe)?.court(&world, Notary::remembering())?;
        let mut inquest = Inquest::default();
        for file in &files {
            let read = logs::read(file)
                .and_then(|(_, mut records)| records.try_for_each(|record| record.map(|it| inquest.add(it))));
            report.unreadable.extend(read.err().map(|error| error.to_string()));
        }
        let bar = invocation.output.progress(inquest.segments() as u64);
        let findings = inquest.conclude(&mut court, || (bar.inc(1), !invocation.stop.is_set()).1);
        if invocation.stop.is_set() {
            return Err(Error::new("the audit was stopped before its end").into());
        }
        let folder = if path.is_file() { path.parent().unwrap_or(path) } else { path }.join("evidence");
        let is_evidence = path.is_file() && findings.segments == 0;
        report.add(findings, |it| {
            if is_evidence { Ok(path.into()) } else { logs::write_evidence(&folder, &world, it) }
        })?;
    }
    invocation.output.report(&report, || report.describe())
}
