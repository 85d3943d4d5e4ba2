//! What no host can know, and the simulator can.

use super::Host;
use crate::beacons::Ranges;
use crate::ring::KeyRange;

/// A beacon that is younger than this may be on its way.
const UNDER_WAY_S: f64 = 0.4;

/// Whether a look-up among some hosts finds all that it should: each knows who is up, their ranges make the ring with
/// no gap or overlap, and both copies of every beacon are where its centre belongs.
pub fn is_directory_whole(hosts: &[&Host]) -> bool {
    let mut ranges: Vec<_> = hosts.iter().map(|&host| (host.ring.claim().range, host)).collect();
    ranges.sort_by_key(|each| each.0.first);
    let mut pairs = ranges.iter().zip(ranges.iter().cycle().skip(1));
    let is_ring = pairs
        .all(|((range, _), (next, _))| range.first.wrapping_add(range.span).wrapping_add(1) == next.first);
    let agrees = |host: &&Host| {
        host.members.up().len() == hosts.len() && hosts.iter().all(|other| host.members.is_up(other.me))
    };
    let is_found = |host: &&Host| {
        let mut settled =
            host.beacons.0.values().filter(|lit| host.machine.tick - lit.made > host.ticks_in(UNDER_WAY_S));
        settled.all(|lit| {
            let key = KeyRange::of(host.ring.curve.key(lit.beacon.centre));
            [(false, key), (true, key.opposite())].into_iter().all(|(is_second, key)| {
                let stores = |is_subscription| {
                    let holder = ranges.iter().find(|each| each.0.has(key.first));
                    holder.is_some_and(|each| {
                        each.1.ring.stores((host.me, is_second, lit.beacon.entity), is_subscription)
                    })
                };
                stores(false) && (stores(true) || !Ranges(&host.schema).subscribes(&lit.beacon))
            })
        })
    };
    is_ring && hosts.iter().all(agrees) && hosts.iter().all(is_found)
}
