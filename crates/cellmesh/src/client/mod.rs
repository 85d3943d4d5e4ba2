//! Connecting to a world. To draw it smoothly, see [`Picture`] and [`Predictor`].
//!
//! ```no_run
//! # use cellmesh::client::{Client, Event};
//! # #[derive(cellmesh::Message)] struct Controls { forward: bool }
//! # fn main() -> Result<(), cellmesh::Error> {
//! let mut client = Client::join("http://127.0.0.1:4700", "Ada")?;
//! loop {
//!     client.receive()?;
//!     while let Some(event) = client.poll_event() {
//!         if let Event::Entered(id) = event {
//!             println!("{id} has come into view");
//!         }
//!     }
//!     if client.wants_input() {
//!         client.send_input(&Controls { forward: true })?;
//!     }
//!     client.flush();
//!     std::thread::sleep(std::time::Duration::from_millis(5));
//! }
//! # }
//! ```

mod builder;
mod connection;
pub(crate) mod engine_client;
mod entity;
mod next;
mod picture;
pub(crate) mod prediction;
pub(crate) mod predictor;
mod redial;
mod session;

pub use self::builder::ClientBuilder;
pub use self::connection::Client;
pub use self::entity::EntityView;
pub use self::picture::{Picture, Shown};
pub use self::predictor::Predictor;
pub use self::session::{Event, Received, RequestId, Session};
