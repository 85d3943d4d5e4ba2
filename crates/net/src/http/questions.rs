//! What a request asks of a node's loop, and what that answers.

use cellmesh_wire::zones::ZoneId;
use serde::Deserialize;
use tokio::sync::oneshot;

/// What the inspector has in focus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Interest {
    /// An entity's id.
    pub entity: Option<u64>,
    /// A client's visit.
    pub client: Option<u64>,
}

/// Whom an operator sends away.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Kick {
    /// An id or a name.
    pub player: String,
    /// What they are told.
    pub reason: Option<String>,
}

/// What a request asks of the node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// `GET /join`: a gateway for a client.
    Join,
    /// `GET /healthz`: any answer will do.
    Health,
    /// `GET /readyz`.
    Readiness,
    /// `GET /metrics`.
    Metrics,
    /// `GET /status`.
    Status,
    /// `GET /dump`.
    Dump,
    /// `GET /inspect`.
    Inspect(Interest),
    /// `POST /cells`.
    AddCell,
    /// `POST /cells/{id}/drain`.
    Drain(u32),
    /// `POST /kick?player=..&reason=..`.
    Kick(Kick),
    /// `POST /checkpoints`: saves one, and answers with its `id`, `tick`, `saved_at` and `entities`.
    Checkpoint,
    /// `GET /checkpoints`: a list of those, in `checkpoints`.
    Checkpoints,
    /// `POST /checkpoints/{id}/restore`, with no number for `latest`. The answer is the checkpoint gone back to.
    Restore(Option<u64>),
    /// `POST /services/{name}`, with the service's account as its body. The answer is that of its desk.
    Service(String, Vec<u8>),
}

/// The node's answer.
pub enum Answer {
    /// A JSON document.
    Json(String),
    /// A content type, and a body that is made off the node's thread.
    Made(&'static str, Box<dyn FnOnce() -> Vec<u8> + Send>),
    /// Why not.
    Refused(String),
    /// Why not yet.
    Unready(String),
}

/// A question that waits for its answer.
pub struct Call {
    /// What is asked.
    pub question: Question,
    /// Of which zone: `?zone=` names one for a status, a dump or an inspection.
    pub zone: ZoneId,
    pub(super) reply: oneshot::Sender<Answer>,
}

impl Call {
    /// Answers, if the caller is still there.
    pub fn answer(self, answer: Answer) {
        let _ = self.reply.send(answer);
    }
}
