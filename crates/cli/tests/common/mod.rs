//! Running the binary, for the tests and the benchmark.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Output, Stdio};

use serde_json::Value;

pub type Row = BTreeMap<String, String>;

/// The binary with these words as its arguments, and the tests' secret.
pub fn cellmesh(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cellmesh"));
    command
        .args(words.split_whitespace())
        .env("CELLMESH_SECRET", "for tests only")
        .env_remove("CELLMESH_LOG");
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn text(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{command:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&text(command.arg("--json"))).unwrap()
}

pub fn rows(table: &str) -> Vec<Row> {
    csv::Reader::from_reader(table.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub fn number(row: &Row, column: &str) -> f64 {
    row.get(column).map_or(0.0, |value| value.parse().unwrap())
}

/// A command in the background, which is killed when this is dropped.
pub struct Process {
    pub child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child }
    }

    /// Starts `dev` on free ports. Also gives its `--server` and its `--admin`.
    pub fn dev(flags: &str) -> (Self, String, String) {
        let mut dev = Self::start(&mut cellmesh(&format!("dev --listen 0 --admin 0 {flags}")));
        let [server, admin] =
            [(); 2].map(|()| dev.line().split_whitespace().last().expect("an address").to_owned());
        (dev, server, admin)
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        line
    }

    /// Waits for it to succeed, and gives the rest of its output.
    #[track_caller]
    pub fn finish(&mut self) -> String {
        let mut rest = String::new();
        self.stdout.read_to_string(&mut rest).unwrap();
        assert!(self.child.wait().unwrap().success(), "{rest}");
        rest
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
