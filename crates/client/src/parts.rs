//! Joining the parts of long messages.

use cellmesh_wire::play::{MAX_WHOLE_BYTES, QUEUES, ToClient};
use cellmesh_wire::{DecodeError, decode};

/// What one connection has brought of each queue's long message.
#[derive(Debug, Default)]
pub(crate) struct Parts([Vec<u8>; QUEUES]);

impl Parts {
    /// Reads a message, and gives it once it is whole.
    pub fn read(&mut self, message: &[u8]) -> Result<Option<ToClient>, DecodeError> {
        match decode(message, "message")? {
            ToClient::Part { queue, is_last, bytes } => {
                let parts = self.0.get_mut(usize::from(queue));
                let parts = parts.filter(|parts| parts.len() + bytes.len() <= MAX_WHOLE_BYTES);
                let parts = parts.ok_or(DecodeError("part of a message"))?;
                parts.extend_from_slice(&bytes);
                is_last.then(|| decode(&std::mem::take(parts), "long message")).transpose()
            }
            whole => Ok(Some(whole)),
        }
    }
}
