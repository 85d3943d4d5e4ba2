//! `new`: a starter game.

use std::fs;
use std::path::{Path, PathBuf};

use super::Invocation;
use super::output::Failure;
use crate::Error;
use crate::error::cannot;

/// The word in the files that becomes the game's name.
const PLACEHOLDER: &str = "starter";
const FILES: [(&str, &str); 5] = [
    ("src/main.rs", include_str!("../../examples/starter/src/main.rs")),
    ("page/index.html", include_str!("../../examples/starter/page/index.html")),
    ("page/game.js", include_str!("../../examples/starter/page/game.js")),
    ("README.md", include_str!("../../examples/starter/README.md")),
    (".gitignore", "/target\n"),
];
/// Cargo keeps these names for itself, or the game's program could not be told from ours.
const RESERVED: [&str; 8] = ["build", "cellmesh", "core", "deps", "examples", "incremental", "std", "test"];
const MAX_NAME_BYTES: usize = 64;

/// The source that has come with this program in a release archive, or else that which it was built from, unless that was a
/// published version or is no longer there.
fn checkout() -> Option<PathBuf> {
    let program = std::env::current_exe().and_then(|program| program.canonicalize()).unwrap_or_default();
    let shipped = program.ancestors().nth(2).map(|prefix| prefix.join("share/cellmesh/crates/cellmesh"));
    let mut sources = shipped.into_iter().chain([env!("CARGO_MANIFEST_DIR").into()]);
    sources.find(|source| source.join("Cargo.toml").exists() && !source.join("Cargo.toml.orig").exists())
}

fn manifest(name: &str) -> String {
    let dependency = match checkout() {
        // A string of JSON's is one of TOML's too.
        Some(source) => format!("{{ path = {} }}", serde_json::json!(source.to_string_lossy())),
        None => format!("\"{}\"", env!("CARGO_PKG_VERSION")),
    };
    let rust = env!("CARGO_PKG_RUST_VERSION");
    format!(
        "[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2024\"\nrust-version = \"{rust}\"\n\n\
         [dependencies]\ncellmesh = {dependency}\n\n\
         # Unoptimised, the simulator is too slow to test with.\n[profile.dev]\nopt-level = 1\ndebug = \"line-tables-only\"\n\n\
         # It belongs to no workspace round it.\n[workspace]\n"
    )
}

fn name_of(dir: &Path) -> Result<String, Error> {
    let whole = std::path::absolute(dir)
        .map_err(|error| Error::new(format!("{dir:?} cannot be a folder: {error}")))?;
    let name =
        whole.file_name().unwrap_or_default().to_string_lossy().to_lowercase().replace([' ', '.'], "-");
    let is_sound = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|each| each.is_ascii_alphanumeric() || "-_".contains(each))
        && name.len() <= MAX_NAME_BYTES;
    match (is_sound, RESERVED.contains(&&*name)) {
        (true, false) => Ok(name),
        (true, true) => Err(Error::new(format!("a game cannot be called {name:?}: choose another folder"))),
        _ => Err(Error::new(format!(
            "the folder's name is the game's, and {name:?} must be up to {MAX_NAME_BYTES} ASCII letters, digits, `-` and `_`, with a letter first"
        ))),
    }
}

pub(super) fn run(dir: &Path, invocation: &Invocation) -> Result<(), Failure> {
    let name = name_of(dir)?;
    let mut files = Vec::from(FILES.map(|(path, text)| (path, text.replace(PLACEHOLDER, &name))));
    files.push(("Cargo.toml", manifest(&name)));
    if let Some((taken, _)) = files.iter().find(|(path, _)| dir.join(path).symlink_metadata().is_ok()) {
        return Err(Error::new(format!(
            "{} exists already, and nothing has been written",
            dir.join(taken).display()
        ))
        .into());
    }
    // With the checkout's versions of all libraries, it builds as that does.
    let lock = checkout().and_then(|source| fs::read_to_string(source.join("../../Cargo.lock")).ok());
    files.extend(lock.filter(|_| !dir.join("Cargo.lock").exists()).map(|lock| ("Cargo.lock", lock)));
    for (path, text) in files.iter().map(|(path, text)| (dir.join(path), text)) {
        let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        written.map_err(|error| cannot("write", &path, error))?;
    }
    let text = || {
        format!(
            "made the game `{name}` in {}. There:\n  cargo run -- dev    # and open the address that it prints\n  cargo test",
            dir.display()
        )
    };
    invocation.output.report(&serde_json::json!({ "name": name, "dir": dir.to_string_lossy() }), text)
}
