//! Flags of the commands that serve, from the environment or a TOML file.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, value_parser};
use toml::{Table, Value};

const SERVERS: [&str; 5] = ["dev", "master", "cell", "gateway", "host"];
/// The flags that belong to no one command.
const SHARED: [&str; 2] = ["game", "trace"];
/// A setting holds for every start, and `--from-checkpoint` would turn the world back each time.
const NO_SETTINGS: [&str; 5] = ["help", "config", "json", "set", "from-checkpoint"];
const FILE_VARIABLE: &str = "CELLMESH_CONFIG";
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The value of a flag, and where it is from.
struct Setting {
    flag: String,
    value: String,
    source: String,
}

/// Gives `--config` to the commands that serve.
pub(super) fn with_config(command: Command) -> Command {
    let config = Arg::new("config").long("config").value_name("FILE").value_parser(value_parser!(PathBuf));
    let config = config.help("Take further flags from this TOML file [default: CELLMESH_CONFIG]");
    command.mut_subcommands(|each| match SERVERS.contains(&each.get_name()) {
        true => each.arg(config.clone().display_order(99)),
        false => each,
    })
}

/// Reads the command line, with the settings that it does not override. Exits with help or an error if it comes to that.
pub(super) fn read(mut command: Command) -> ArgMatches {
    let mut words: Vec<_> = std::env::args_os().collect();
    let given = command.clone().ignore_errors(true).try_get_matches_from(&words);
    command.build();
    let settings = given.map_or(Ok(Vec::new()), |given| gather(&command, &given, &mut words));
    let settings =
        settings.unwrap_or_else(|error| clap::Error::raw(ErrorKind::InvalidValue, error + "\n").exit());
    command.try_get_matches_from(words).unwrap_or_else(|error| {
        let text = error.to_string();
        let complaint = text.split("\n\n").next().unwrap_or_default();
        let names =
            |flag: &str| complaint.split([' ', '\'']).any(|word| word.strip_prefix("--") == Some(flag));
        match settings.iter().find(|setting| error.use_stderr() && names(&setting.flag)) {
            Some(Setting { source, .. }) => {
                let complaint = complaint.trim_start_matches("error: ");
                clap::Error::raw(error.kind(), format!("{source}: {complaint}\n")).exit()
            }
            None => error.exit(),
        }
    })
}

/// Keeps this process's settings from a child that runs `server`.
pub(super) fn withhold(child: &mut std::process::Command, server: &str) {
    let theirs = std::env::vars_os().map(|(name, _)| name);
    let theirs = theirs.filter(|name| name.to_string_lossy().starts_with(&variable(&[server, ""])));
    theirs.chain([FILE_VARIABLE.into()]).for_each(|name| _ = child.env_remove(name));
}

/// Adds the settings to `words`, and returns them.
fn gather(root: &Command, given: &ArgMatches, words: &mut Vec<OsString>) -> Result<Vec<Setting>, String> {
    let Some((name, own)) = given.subcommand().filter(|(name, _)| SERVERS.contains(name)) else {
        return Ok(Vec::new());
    };
    let from_variable = std::env::var_os(FILE_VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from);
    let path = own.get_one::<PathBuf>("config").cloned().or(from_variable);
    let mut settings = from_environment(root, name)?;
    settings.extend(path.map(|path| from_file(root, name, &path)).transpose()?.into_iter().flatten());
    let pairs = [given, own].into_iter().filter_map(|level| level.get_many::<(String, String)>("set"));
    let keys_set: Vec<_> = pairs.flatten().map(|(key, _)| format!("{key}=")).collect();
    let mut taken: Vec<Setting> = Vec::new();
    for setting in settings {
        let Setting { flag, value, source } = &setting;
        let mut args = root.find_subcommand(name).into_iter().flat_map(Command::get_arguments);
        let Some(arg) = args.find(|arg| arg.get_long() == Some(flag)) else { continue };
        let is_overridden = match flag.as_str() {
            "set" => keys_set.iter().any(|key| value.starts_with(key)),
            _ if taken.iter().any(|earlier| earlier.flag == *flag) => true,
            _ => own.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine),
        };
        match (arg.get_action().takes_values(), value.as_str()) {
            _ if is_overridden => continue,
            (true, _) => words.push(format!("--{flag}={value}").into()),
            (false, "true") => words.push(format!("--{flag}").into()),
            (false, "false") => {}
            (false, _) => return Err(format!("{source}: it must be true or false, and is {value:?}")),
        }
        taken.push(setting);
    }
    Ok(taken)
}

fn flags_of<'a>(root: &'a Command, server: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let flags = root.find_subcommand(server).into_iter().flat_map(Command::get_arguments);
    flags.filter_map(Arg::get_long).filter(|flag| !SHARED.contains(flag) && !NO_SETTINGS.contains(flag))
}

fn variable(path: &[&str]) -> String {
    format!("CELLMESH_{}", path.join("_")).to_uppercase().replace('-', "_")
}

/// `known` has each name with the part of it that is compared.
fn unknown<'a>(name: &str, word: &str, known: impl Iterator<Item = (String, &'a str)>) -> String {
    let word = word.to_lowercase().replace('_', "-");
    let nearest =
        known.min_by_key(|(_, known)| strsim::damerau_levenshtein(&word, known)).unwrap_or_default();
    format!("there is no setting {name:?}; the nearest is {:?}", nearest.0)
}

fn from_environment(root: &Command, server: &str) -> Result<Vec<Setting>, String> {
    let own = || flags_of(root, server).map(|flag| (variable(&[server, flag]), flag));
    let mut settings = Vec::new();
    for (name, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let source = name.to_string_lossy().into_owned();
        let known = own().chain(SHARED.map(|flag| (variable(&[flag]), flag))).find(|known| known.0 == source);
        match (known, source.strip_prefix(&variable(&[server, ""]))) {
            (Some((_, flag)), _) => {
                let value = value.into_string().map_err(|_| format!("{source} is not UTF-8"))?;
                settings.push(Setting { flag: flag.into(), value, source });
            }
            // Kubernetes sets those for a service that is named `cellmesh-master`, say.
            (None, Some(word)) if !word.starts_with("PORT") && !word.starts_with("SERVICE_") => {
                return Err(unknown(&source, word, own()));
            }
            (None, _) => {
                if let Some((right, _)) = own().find(|(_, flag)| variable(&[flag]) == source) {
                    return Err(format!("there is no setting {source:?}; the nearest is {right:?}"));
                }
            }
        }
    }
    Ok(settings)
}

fn read_table(path: &Path) -> Result<Table, String> {
    let mut text = String::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
    if read.map_err(|error| error.to_string())? as u64 > MAX_FILE_BYTES {
        return Err(format!("it has over {MAX_FILE_BYTES} bytes"));
    }
    // The line itself is left out, as it may have a password.
    text.parse().map_err(|error: toml::de::Error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start.min(text.len()))];
        format!("line {}: {}", before.iter().filter(|&&byte| byte == b'\n').count() + 1, error.message())
    })
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Boolean(truth) => Some(truth.to_string()),
        Value::Array(list) => Some(list.iter().map(text_of).collect::<Option<Vec<_>>>()?.join(",")),
        Value::Datetime(_) | Value::Table(_) => None,
    }
}

/// The keys of the other commands are checked too.
fn from_file(root: &Command, server: &str, path: &Path) -> Result<Vec<Setting>, String> {
    let failed = |cause: String| format!("{}: {cause}", path.display());
    let under =
        |table: &'static str| flags_of(root, table).map(move |flag| (format!("{table}.{flag}"), flag));
    let tables = SERVERS.into_iter().chain(["set"]).map(|table| (format!("[{table}]"), table));
    let shared = || SHARED.into_iter().map(|flag| (flag.to_owned(), flag));
    let mut settings = Vec::new();
    let mut take = |name: String, flag: &str, prefix: &str, value: &Value| {
        let value = text_of(value)
            .ok_or_else(|| format!("{name:?} must be text, a number, true, false or a list"))?;
        settings.push(Setting {
            flag: flag.into(),
            value: format!("{prefix}{value}"),
            source: failed(format!("{name:?}")),
        });
        Ok(())
    };
    let taken = read_table(path).map_err(failed)?.iter().try_for_each(|(top, value)| {
        match (SERVERS.into_iter().find(|table| table == top), value) {
            (Some(table), Value::Table(keys)) => keys.iter().try_for_each(|(key, value)| {
                let name = format!("{table}.{key}");
                match flags_of(root, table).any(|flag| flag == key) {
                    true if table == server => take(name, key, "", value),
                    true => Ok(()),
                    false => Err(unknown(&name, key, under(table).chain(shared()))),
                }
            }),
            (None, Value::Table(keys)) if top == "set" => keys
                .iter()
                .try_for_each(|(key, value)| take(format!("set.{key}"), "set", &format!("{key}="), value)),
            (None, Value::Table(_)) => Err(unknown(&format!("[{top}]"), top, tables.clone())),
            _ if SHARED.contains(&top.as_str()) => take(top.clone(), top, "", value),
            _ => {
                let own = SERVERS.into_iter().filter(|&table| table == server).flat_map(under);
                Err(unknown(top, top, shared().chain(own).chain(tables.clone())))
            }
        }
    });
    taken.map_err(failed).map(|()| settings)
}
