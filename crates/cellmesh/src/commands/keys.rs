//! `key` and `admit`, and the folder in which a host keeps who it is.

use std::fs::{File, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::path::PathBuf;
use std::str::FromStr;

use cellmesh_host::MAX_HOSTS;
use cellmesh_host::keys::{Key, Permit, PublicKey};
use cellmesh_net::links::random_bytes;
use cellmesh_wire::CellId;
use clap::Args;
use serde_json::json;

use super::Invocation;
use super::output::Failure;
use crate::Error;
use crate::error::cannot;
use crate::server::logs::make_folder;

/// More than a founder's list of keys can have.
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub(super) struct Folder {
    /// The host's folder, with its key, its permit, its logs and its evidence
    #[arg(long, value_name = "DIR", default_value = "cellmesh-host")]
    pub dir: PathBuf,
}

impl Folder {
    fn text(&self, name: &str) -> Result<Option<String>, Error> {
        let (path, mut text) = (self.dir.join(name), String::new());
        match File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text)) {
            Ok(_) => Ok(Some(text.trim_start_matches('\u{feff}').into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(cannot("read", &path, error)),
        }
    }

    fn read<T: FromStr<Err = String>>(&self, name: &str) -> Result<Option<T>, Error> {
        self.text(name)?
            .map(|text| text.parse().map_err(|cause| cannot("read", &self.dir.join(name), cause)))
            .transpose()
    }

    /// Replaces a file whole, or not at all. Only its owner may read it.
    fn write(&self, name: &str, text: &str) -> Result<(), Error> {
        let (path, partial) = (self.dir.join(name), self.dir.join(format!("{name}.partial")));
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let written = options.write(true).create(true).truncate(true).open(&partial).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            file.sync_all()
        });
        written.and_then(|()| std::fs::rename(&partial, &path)).map_err(|error| cannot("write", &path, error))
    }

    fn open_lock(&self, name: &str) -> Result<File, Error> {
        make_folder(&self.dir)?;
        File::create(self.dir.join(name)).map_err(|error| cannot("write in", &self.dir, error))
    }

    /// Others who would change its files wait while the result lasts.
    fn lock_files(&self) -> Result<File, Error> {
        let file = self.open_lock(".files.lock")?;
        file.lock().map_err(|error| cannot("lock", &self.dir, error))?;
        Ok(file)
    }

    /// No other host runs in it while the result lasts.
    pub fn occupy(&self) -> Result<File, Error> {
        let file = self.open_lock(".host.lock")?;
        file.try_lock().map_err(|_| {
            Error::new(format!(
                "a host is running in {}: give this one a --dir of its own",
                self.dir.display()
            ))
        })?;
        Ok(file)
    }

    /// It is made if there is none.
    pub fn key(&self) -> Result<Key, Error> {
        let _lock = self.lock_files()?;
        self.read("key")?.map(Ok).unwrap_or_else(|| {
            let key = Key::new(random_bytes());
            self.write("key", &format!("{key}\n")).map(|()| key)
        })
    }

    /// One that is given is kept for next time.
    pub fn permit(&self, key: &Key, given: Option<Permit>) -> Result<Option<Permit>, Error> {
        let permit = given.map_or_else(|| self.read("permit"), |given| Ok(Some(given)))?;
        if let Some(other) = permit.map(|permit| permit.key).filter(|&other| other != key.public()) {
            return Err(Error::new(format!(
                "the permit is for {other}, and the key in {} is {}",
                self.dir.display(),
                key.public()
            )));
        }
        given.map(|given| self.write("permit", &format!("{given}\n"))).transpose()?;
        Ok(permit)
    }

    /// A founder's: each line has a number and the key that has it.
    fn admitted(&self) -> Result<Vec<(u32, PublicKey)>, Error> {
        let (text, path) = (self.text("admitted")?.unwrap_or_default(), self.dir.join("admitted"));
        let read = |line: &str| {
            let (number, key) = line.trim().split_once(char::is_whitespace)?;
            Some((
                number.parse().ok().filter(|number| (2..=MAX_HOSTS as u32).contains(number))?,
                key.parse().ok()?,
            ))
        };
        let lines = text.lines().enumerate().filter(|each| !each.1.trim().is_empty());
        lines
            .map(|(place, line)| {
                read(line).ok_or_else(|| {
                    cannot("read", &path, format!("line {} is not a number and a key", place + 1))
                })
            })
            .collect()
    }
}

pub(super) fn show(folder: &Folder, invocation: &Invocation) -> Result<(), Failure> {
    let key = folder.key()?.public().to_string();
    invocation.output.report(&json!({ "key": key }), || key.clone())
}

pub(super) fn admit(folder: &Folder, key: PublicKey, invocation: &Invocation) -> Result<(), Failure> {
    let missing = || {
        format!(
            "there is no key in {}: give the founder's --dir, or make it with `key`",
            folder.dir.display()
        )
    };
    let founder: Key = folder.read("key")?.ok_or_else(|| Error::new(missing()))?;
    if folder.text("permit")?.is_some() {
        return Err(Error::new(format!(
            "{} has joined another's world, and only its founder admits hosts to that",
            folder.dir.display()
        ))
        .into());
    } else if key == founder.public() {
        return Err(Error::new("that is the founder's own key, which needs no permit").into());
    }
    let _lock = folder.lock_files()?;
    let mut admitted = folder.admitted()?;
    let next = admitted.iter().map(|each| each.0).max().unwrap_or(1) + 1;
    let number = admitted.iter().find(|each| each.1 == key).map_or(next, |each| each.0);
    if number as usize > MAX_HOSTS {
        return Err(Error::new(format!("a founder admits at most {MAX_HOSTS} hosts")).into());
    } else if number == next {
        admitted.push((number, key));
        folder.write(
            "admitted",
            &admitted.iter().map(|(number, key)| format!("{number} {key}\n")).collect::<String>(),
        )?;
    }
    let permit = Permit::new(&founder, CellId(number), key).to_string();
    invocation.output.report(&json!({ "host": number, "permit": permit }), || permit.clone())
}
