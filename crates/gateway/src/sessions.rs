//! The sessions, side by side in the order in which they are served.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cellmesh_wire::SessionId;
use rustc_hash::FxHashMap;

use crate::gateway::ClientLink;
use crate::session::Session;

/// How far ahead a pass over the sessions fetches them.
const LOOK_AHEAD: usize = 6;

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    pub places: Vec<Option<Session>>,
    by_id: FxHashMap<SessionId, u32>,
    by_link: FxHashMap<ClientLink, u32>,
    free: BinaryHeap<Reverse<u32>>,
}

impl Sessions {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn links(&self) -> impl Iterator<Item = ClientLink> {
        self.by_link.keys().copied()
    }

    pub fn insert(&mut self, link: ClientLink, session: Session) {
        let place = self.free.pop().map_or(self.places.len() as u32, |place| place.0);
        self.places.resize_with(self.places.len().max(place as usize + 1), || None);
        self.by_id.insert(session.id, place);
        self.by_link.insert(link, place);
        self.places[place as usize] = Some(session);
    }

    pub fn remove(&mut self, id: SessionId) -> Option<Session> {
        let place = self.by_id.remove(&id)?;
        self.free.push(Reverse(place));
        self.places[place as usize].take()
    }

    /// The session that had a link, which is then forgotten.
    pub fn unlink(&mut self, link: ClientLink) -> Option<&mut Session> {
        self.places[self.by_link.remove(&link)? as usize].as_mut()
    }

    pub fn get(&mut self, id: SessionId) -> Option<&mut Session> {
        self.places[*self.by_id.get(&id)? as usize].as_mut()
    }

    /// Begins to fetch what a session's ticks touch.
    pub fn prefetch(&self, id: SessionId) {
        self.by_id
            .get(&id)
            .into_iter()
            .for_each(|&place| Session::prefetch_front(&self.places[place as usize]));
    }

    pub fn of_link(&mut self, link: ClientLink) -> Option<&mut Session> {
        let place = &mut self.places[*self.by_link.get(&link)? as usize];
        Session::prefetch_front(place);
        place.as_mut()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Session> {
        self.places.iter().flatten()
    }

    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Session)) {
        for place in 0..self.places.len() {
            self.places.get(place + LOOK_AHEAD).into_iter().for_each(Session::prefetch_front);
            self.places[place].iter_mut().for_each(&mut visit);
        }
    }
}
