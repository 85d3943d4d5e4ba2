//! Clients' connections as they fail and are made again, and the tokens that give players their ids.

use std::borrow::BorrowMut;
use std::time::Duration;

use cellmesh_client::Client;
use cellmesh_wire::GatewayId;
use cellmesh_wire::node::Peer;
use cellmesh_wire::token::{Claims, DEFAULT_WORLD, TokenKey};

use super::Sim;
use super::nodes::Role;

/// A simulated world has no secrets.
pub(super) const TICKET_KEY: [u8; 32] = [0; 32];
/// The least time between two new connections of one client.
const REDIAL_PERIOD: Duration = Duration::from_millis(500);

pub(super) fn token_key() -> TokenKey {
    TokenKey::from_secret(DEFAULT_WORLD, &TICKET_KEY).expect("the name and the secret have sound lengths")
}

impl<C: BorrowMut<Client>> Sim<C> {
    /// A token with every right, that never expires.
    pub fn token(&self, player: &str) -> String {
        let claims = Claims { player: player.into(), may_play: true, may_spectate: true };
        token_key().sign(&claims, u32::MAX.into()).expect("a secret can sign")
    }

    /// Starts one more gateway.
    pub fn add_gateway(&mut self) {
        self.start(Role::Gateway);
    }

    /// Breaks a client's connection without a word to either end, and loses what is on its way to the client. It can
    /// make no other for a while.
    pub fn drop_link(&mut self, index: usize, span: Duration) {
        self.visitors[index].cut(&mut self.network, span);
    }

    /// The gateway that a client was last connected to.
    pub fn gateway_of(&self, index: usize) -> Option<GatewayId> {
        match self.nodes[self.visitors[index].gateway].name? {
            Peer::Gateway(id) => Some(id),
            _ => None,
        }
    }

    /// Sends what a client has to send, over a new connection if it needs one.
    pub(super) fn flush_client(&mut self, index: usize) {
        let (link, now) = (self.lines[index].link(&self.conditions), self.network.now);
        if self.visitors[index].would_reconnect(now, link) {
            let referral =
                self.master().and_then(|(master, _)| master.refer_client().ok()?.address.parse().ok());
            let visitor = &mut self.visitors[index];
            visitor.offline_until = now + REDIAL_PERIOD;
            visitor.reconnect(&mut self.network, link, referral.unwrap_or(visitor.gateway));
        }
        self.visitors[index].follow_move(&mut self.network, link, self.nodes.len());
        self.visitors[index].flush(&mut self.network, link, &mut self.checker);
    }

    /// Ends a client's visit from its side.
    pub fn disconnect(&mut self, index: usize) {
        let (visitor, link) = (&mut self.visitors[index], self.lines[index].link(&self.conditions));
        visitor.client.borrow_mut().leave();
        visitor.flush(&mut self.network, link, &mut self.checker);
        visitor.closed.get_or_insert_with(|| "the client has left".into());
        visitor.hang_up(&mut self.network, link);
    }
}
