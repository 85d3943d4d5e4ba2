//! The one error type.

use std::fmt;

/// Something went wrong. Its text names the cause.
pub struct Error(String);

impl Error {
    /// An error with this text, for a game that cannot be built: a level that does not load, say.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

#[cfg(feature = "server")]
pub(crate) fn cannot(verb: &str, path: &std::path::Path, cause: impl fmt::Display) -> Error {
    Error::new(format!("cannot {verb} {}: {cause}", path.display()))
}
