//! Logs on disk. One is a row of files, `STEM-000.log` and on, each of which begins by saying what it is of.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use cellmesh_host::audit::Evidence;
use cellmesh_host::keys::{Foundation, Recipe};
use cellmesh_host::log::{Record, Recorder, Recording, file_header, read_file};
use cellmesh_wire::{Tick, Time, token::unix_seconds};

use super::driver::spawn;
use crate::Error;
use crate::error::cannot;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// A host keeps so many of its latest files. A cell stops recording with so many, as its replay needs the first.
const MAX_FILES: usize = 16;
/// The most segments of a cell that wait for the disk.
const MAX_WAITING: usize = 64;

pub(crate) fn make_folder(folder: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(folder).map_err(|error| cannot("make the folder", folder, error))
}

/// The `.log` files in a folder, in order of log and then of part.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files =
        std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| path.extension().is_some_and(|extension| extension == "log") && path.is_file());
    files
        .sort_by_cached_key(|path| (part_of(path).map(|(stem, part)| (stem.to_owned(), part)), path.clone()));
    Ok(files)
}

/// What a file is of, and the rest of it.
pub(crate) fn read(
    path: &Path,
) -> Result<(Record, impl Iterator<Item = Result<Record, Error>> + use<>), Error> {
    let file = File::open(path).map_err(|error| cannot("read", path, error))?;
    let (records, path) =
        (read_file(BufReader::new(file)).map_err(|cause| cannot("read", path, cause))?, path.to_owned());
    let empty = cannot("read", &path, "it is empty");
    let mut records = records.map(move |record| record.map_err(|cause| cannot("read", &path, cause)));
    Ok((records.next().ok_or(empty)??, records))
}

fn part_of(path: &Path) -> Option<(&str, u32)> {
    let (stem, part) = path.file_stem()?.to_str()?.rsplit_once('-')?;
    Some((stem, part.parse().ok()?))
}

/// The name of a log's next file.
pub(crate) fn next_file(path: &Path) -> Option<PathBuf> {
    let (stem, part) = part_of(path)?;
    Some(path.with_file_name(format!("{stem}-{:03}.log", part.checked_add(1)?)))
}

/// Writes a file that has all that is needed to check some evidence, and gives its name.
pub(crate) fn write_evidence(
    folder: &Path,
    world: &Foundation,
    evidence: &Evidence,
) -> Result<PathBuf, Error> {
    let path = folder.join(format!("world-{:016x}-host-{}.log", world.seed, evidence.host()));
    let records = [Record::World(world.clone(), evidence.host()), Record::Evidence(evidence.clone())];
    make_folder(folder)?;
    // A host that watches the folder never reads half of it.
    let partial = path.with_extension("partial");
    let written =
        std::fs::write(&partial, [file_header(), records[0].to_bytes(), records[1].to_bytes()].concat());
    written.and_then(|()| std::fs::rename(&partial, &path)).map_err(|error| cannot("write", &path, error))?;
    Ok(path)
}

pub(crate) struct LogWriter {
    path: PathBuf,
    first: Record,
    /// There is none until there is something to write, as a simulation has hundreds.
    file: Option<File>,
    bytes: u64,
    files: usize,
}

impl LogWriter {
    pub fn new(folder: &Path, stem: &str, first: Record) -> Self {
        Self { path: folder.join(format!("{stem}-000.log")), first, file: None, bytes: 0, files: 0 }
    }

    pub fn write(&mut self, record: &Record) -> Result<(), Error> {
        if self.bytes >= MAX_FILE_BYTES {
            (self.path, self.file) = (next_file(&self.path).unwrap_or_default(), None);
        }
        let mut bytes = record.to_bytes();
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                self.make_room()?;
                (self.bytes, self.files, bytes) =
                    (0, self.files + 1, [file_header(), self.first.to_bytes(), bytes].concat());
                File::create_new(&self.path).map_err(|error| cannot("make", &self.path, error))?
            }
        };
        self.bytes += bytes.len() as u64;
        self.file.insert(file).write_all(&bytes).map_err(|error| cannot("write", &self.path, error))
    }

    fn make_room(&self) -> Result<(), Error> {
        let (Record::World(_, host), Some(folder)) = (&self.first, self.path.parent()) else {
            let is_full = self.files == MAX_FILES;
            return if is_full {
                Err(cannot("make", &self.path, format!("a log has at most {MAX_FILES} files")))
            } else {
                Ok(())
            };
        };
        let mut own = list(folder).map_err(|error| cannot("list", folder, error))?;
        own.retain(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&format!("host-{host}-")))
        });
        let oldest = &own[..own.len().saturating_sub(MAX_FILES - 1)];
        oldest
            .iter()
            .try_for_each(|path| std::fs::remove_file(path).map_err(|error| cannot("remove", path, error)))
    }
}

/// Records a cluster's cell. The disk is written on another thread, and if that fails or lags the cell goes on without.
pub(super) struct CellLog {
    folder: PathBuf,
    recording: Recording,
    recorder: Recorder,
    writer: Option<(SyncSender<Record>, JoinHandle<()>)>,
    has_failed: bool,
}

impl CellLog {
    /// For a cell that has just been made, at `started`.
    pub fn new(
        (folder, settings): (PathBuf, Vec<(String, String)>),
        started: Time,
        cell: &mut cellmesh_cell::Cell,
    ) -> Result<Self, Error> {
        make_folder(&folder)?;
        let zone = (cell.charter().zone.clone(), cell.charter().standing);
        let recording = Recording { recipe: Recipe::new(settings, cell.schema()), zone, started };
        Ok(Self { folder, recording, recorder: Recorder::new(cell), writer: None, has_failed: false })
    }

    /// Begins another log, for the cell that takes the last one's place.
    pub fn start_afresh(&mut self, started: Time, cell: &mut cellmesh_cell::Cell) {
        self.finish();
        (self.recording.started, self.recorder, self.has_failed) = (started, Recorder::new(cell), false);
    }

    pub fn note_tick(&mut self, tick: Tick, cell: &mut cellmesh_cell::Cell) {
        if self.has_failed {
            return drop(cell.take_tape());
        }
        if self.writer.is_none() {
            let (sender, records) = sync_channel(MAX_WAITING);
            let stem = format!("cell-{}-{}", cell.id().unwrap_or_default(), unix_seconds());
            let mut writer = LogWriter::new(&self.folder, &stem, Record::Cell(self.recording.clone()));
            let write = move || {
                records
                    .iter()
                    .try_for_each(|it| writer.write(&it))
                    .unwrap_or_else(|error| tracing::error!("{error}"))
            };
            self.writer = spawn("log", write).ok().map(|thread| (sender, thread));
        }
        if let Some(segment) = self.recorder.note_tick(tick, cell) {
            self.has_failed = self
                .writer
                .as_ref()
                .is_none_or(|writer| writer.0.try_send(Record::Segment(segment)).is_err());
            if self.has_failed {
                tracing::error!("the cell's log ends before tick {tick}: the disk does not take it");
            }
        }
    }

    fn finish(&mut self) {
        if let Some((sender, thread)) = self.writer.take() {
            self.recorder
                .finish()
                .into_iter()
                .filter(|_| !self.has_failed)
                .for_each(|it| drop(sender.send(Record::Segment(it))));
            drop(sender);
            let _ = thread.join();
        }
    }
}

/// Also when the game's code has brought the cell down, which is when a log is most wanted.
impl Drop for CellLog {
    fn drop(&mut self) {
        self.finish();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_thousandth_part_comes_after_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let files = ["host-1-5-985.log", "host-1-5-1000.log", "host-1-6-000.log"]
            .map(|name| folder.path().join(name));
        files.iter().for_each(|path| std::fs::write(path, "").unwrap());
        assert_eq!(super::list(folder.path()).unwrap(), files);
    }
}
