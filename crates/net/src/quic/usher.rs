//! Which of a port's servers takes the next clients.
//!
//! Every gateway thread with a client pays for its own copy of the world, so a few full ones are cheaper than many that
//! are half empty.

use std::sync::{Mutex, PoisonError};

use mio::net::UdpSocket;

use super::port;

/// When all are full, new clients go to another only if its load is this much lower, as each change is a system call.
const MARGIN: f32 = 0.05;

pub(super) struct Usher(Mutex<Loads>);

struct Loads {
    loads: Vec<f32>,
    chosen: Option<usize>,
}

impl Usher {
    pub fn new(servers: usize) -> Self {
        Self(Mutex::new(Loads { loads: vec![0.0; servers], chosen: None }))
    }

    pub fn report(&self, server: usize, load: f32, socket: &UdpSocket) {
        let Loads { loads, chosen } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        loads[server] = load;
        let next = choose(loads, *chosen);
        if loads.len() > 1
            && chosen.replace(next) != Some(next)
            && let Err(error) = port::steer(socket, loads.len(), Some(next))
        {
            tracing::warn!("cannot send new clients to another thread: {error}");
        }
    }
}

fn choose(loads: &[f32], chosen: Option<usize>) -> usize {
    loads.iter().position(|load| *load < 1.0).unwrap_or_else(|| {
        let least = (0..loads.len()).min_by(|a, b| loads[*a].total_cmp(&loads[*b])).unwrap_or(0);
        chosen.filter(|chosen| loads[*chosen] < loads[least] + MARGIN).unwrap_or(least)
    })
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn servers_are_filled_in_order_and_then_kept_about_level() {
        assert_eq!(choose(&[0.9, 0.0, 0.0], None), 0);
        assert_eq!(choose(&[1.0, 0.5, 0.0], Some(0)), 1);
        assert_eq!(choose(&[0.8, 0.5, 0.0], Some(1)), 0);
        assert_eq!(choose(&[1.2, 1.21, 1.3], Some(1)), 1);
        assert_eq!(choose(&[1.2, 1.21, 1.3], Some(2)), 0);
    }
}
