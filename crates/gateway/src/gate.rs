//! Who may begin a visit.

use cellmesh_wire::play::{MAX_PLAYER_NAME_BYTES, Visit};
use cellmesh_wire::roster::Roster;

/// What a hello is judged by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate<'a> {
    pub roster: &'a Roster,
    pub unix_seconds: u64,
}

impl Gate<'_> {
    /// Gives the player's id, unless they are a guest. A bad token is refused even where none is needed.
    pub fn admit(self, visit: &Visit, token: Option<&str>) -> Result<Option<Box<str>>, String> {
        match visit {
            Visit::Play(name) if name.len() > MAX_PLAYER_NAME_BYTES => {
                return Err(format!("the name is longer than {MAX_PLAYER_NAME_BYTES} bytes"));
            }
            Visit::Watch(at) | Visit::WatchIn(_, at) if !at.is_finite() => {
                return Err("the place to watch from is not finite".into());
            }
            _ => {}
        }
        let claims = match (token, &self.roster.token_key) {
            (None, _) if self.roster.guests => return Ok(None),
            (None, _) => return Err("this world takes no guests".into()),
            (Some(_), None) => return Err("this world takes no tokens".into()),
            (Some(token), Some(key)) => {
                key.verify(token, self.unix_seconds).map_err(|error| error.to_string())?
            }
        };
        match visit {
            Visit::Play(_) if !claims.may_play => Err("the token gives no right to play".into()),
            Visit::Watch(_) | Visit::WatchIn(..) if !claims.may_spectate => {
                Err("the token gives no right to spectate".into())
            }
            _ => Ok(Some(claims.player.into())),
        }
    }
}
