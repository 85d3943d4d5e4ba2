//! What `--set KEY=VALUE` passes to a game.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::{Error, Game};

/// A game's settings. A key that is set and that the game does not read is an error, and every cell of a world
/// must read the same values.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    given: BTreeMap<String, String>,
    /// The keys that the game has read, with the values that cells must agree on.
    read: BTreeMap<String, Option<String>>,
}

impl Settings {
    /// Builds a game with some settings, as the command line would. For tests, and for [`Mesh`](crate::server::Mesh).
    pub fn build(
        pairs: &[(&str, &str)],
        make: impl FnOnce(&mut Settings) -> Result<Game, Error>,
    ) -> Result<Game, Error> {
        let given = pairs.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        let mut settings = Self { given, read: BTreeMap::new() };
        let mut game = make(&mut settings)?;
        if let Some(unknown) = settings.given.keys().find(|key| !settings.read.contains_key(*key)) {
            let known = settings.read.keys().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            return Err(Error::new(format!(
                "the game `{}` has no setting {unknown:?}; it has {known}",
                game.name()
            )));
        }
        let shared = settings
            .read
            .into_iter()
            .filter_map(|(key, value)| Some((format!("the setting `{key}`"), value?)));
        game.facts.extend(shared);
        Ok(game)
    }

    /// A number within a range, or `default` if the key is not set.
    pub fn number<T>(&mut self, key: &str, default: T, range: RangeInclusive<T>) -> Result<T, Error>
    where
        T: FromStr + Display + PartialOrd,
    {
        let value = match self.given.get(key) {
            None => default,
            Some(text) => text.parse().ok().filter(|value| range.contains(value)).ok_or_else(|| {
                let whole = if "0.5".parse::<T>().is_ok() { "" } else { "whole " };
                let (least, most) = (range.start(), range.end());
                Error::new(format!(
                    "the setting `{key}` is {text:?}; it must be a {whole}number from {least} to {most}"
                ))
            })?,
        };
        self.read.insert(key.into(), Some(value.to_string()));
        Ok(value)
    }

    /// One of some words, or the first of them if the key is not set.
    pub fn choice<'a>(&mut self, key: &str, words: &[&'a str]) -> Result<&'a str, Error> {
        let given = self.given.get(key);
        let word = words.iter().find(|word| given.is_none_or(|given| given == *word)).ok_or_else(|| {
            let given = given.map_or("", String::as_str);
            Error::new(format!("the setting `{key}` is {given:?}; it must be one of: {}", words.join(", ")))
        })?;
        self.read.insert(key.into(), Some((*word).into()));
        Ok(word)
    }

    /// Any text, if the key is set.
    pub fn text(&mut self, key: &str) -> Option<String> {
        let text = self.given.get(key).cloned();
        self.read.insert(key.into(), Some(text.clone().unwrap_or_default()));
        text
    }

    /// Says that cells may differ in a setting that has been read: one for bots, or a file's path.
    pub fn may_differ(&mut self, key: &str) {
        self.read.entry(key.into()).and_modify(|value| *value = None);
    }
}
