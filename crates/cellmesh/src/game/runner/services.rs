//! Declaring a game's services, and sending them messages.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_wire::Tag;
use cellmesh_wire::record::FIELD_OVERHEAD_BYTES;
use cellmesh_wire::service::{MAX_ITEM_BYTES, desk_of};

use super::desks::{ServiceDesk, ServicePost};
use crate::service::check_name;
use crate::{Context, EntityId, Game, Message};

const MAX_SERVICES: usize = 64;
const TAKES: &str = "takes";
const SENDS: &str = "sends";

/// For each service, the types that it takes and that it sends.
#[derive(Clone, Default)]
pub(super) struct Services(BTreeMap<String, BTreeSet<(Tag, &'static str)>>);

impl Services {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn takes(&self, service: &str, tag: Tag) -> bool {
        self.0.get(service).is_some_and(|types| types.contains(&(tag, TAKES)))
    }

    pub fn sends(&self, service: &str, tag: Tag) -> bool {
        self.0.get(service).is_some_and(|types| types.contains(&(tag, SENDS)))
    }
}

impl Game {
    /// Declares a [service](crate::service), and a type of message that entities [send it](Context::send_to_service).
    pub fn service_takes<M: Message>(self, service: &str) -> Self {
        self.with_service::<M>(service, TAKES)
    }

    /// Declares a [service](crate::service), and a type of message that it sends to entities. They handle it with
    /// [`Self::on`].
    pub fn service_sends<M: Message>(self, service: &str) -> Self {
        self.with_service::<M>(service, SENDS)
    }

    fn with_service<M: Message>(mut self, service: &str, way: &'static str) -> Self {
        let mut services = self.data.find::<Services>().cloned().unwrap_or_default();
        if services.0.is_empty() {
            self = self
                .driven_kind_with::<ServiceDesk>(|kind| kind.seen_by("service_seen_by"))
                .tells::<ServicePost>();
        }
        if services.0.entry(service.into()).or_default().insert((M::TAG, way)) {
            self.facts.push((format!("that the service `{service}` {way} `{}`", M::NAME), "declared".into()));
        }
        let mut fields = Vec::new();
        M::describe(&mut fields);
        let sizes = fields.iter().map(|field| field.ty.max_bytes().saturating_add(FIELD_OVERHEAD_BYTES));
        let bytes = sizes.fold(0, usize::saturating_add);
        if let Err(problem) = check_name(service) {
            self = self.mistaken(problem.to_string());
        } else if services.0.len() > MAX_SERVICES {
            self = self.mistaken(format!("it has more than {MAX_SERVICES} services"));
        } else if bytes > MAX_ITEM_BYTES {
            self = self.mistaken(format!(
                "message `{}`: its fields can take {bytes} bytes; the limit for a service is {MAX_ITEM_BYTES}",
                M::NAME
            ));
        }
        self.data.insert(services);
        self.message::<M>(false)
    }
}

impl Context<'_> {
    /// Sends a [service](crate::service) a message, which it is given once, in order, when a checkpoint holds it. If too
    /// many wait for the service, the message comes back to a sender that has
    /// [`on_undelivered`](crate::Game::on_undelivered).
    ///
    /// # Panics
    /// If the game has no [`service_takes`](Game::service_takes) for this service and type.
    pub fn send_to_service<M: Message>(&self, service: &str, message: M) {
        assert!(
            self.runner.game.data.find::<Services>().is_some_and(|all| all.takes(service, M::TAG)),
            "`{}` is sent to the service {service:?}, and is in no `.service_takes()` for it",
            M::NAME
        );
        self.send(EntityId(desk_of(service)), message);
    }
}
