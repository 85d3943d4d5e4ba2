//! What this process has taken of the machine, and what the machine takes for a packet.

use crate::Error;

/// The most memory that the process has held, where the system says.
pub(super) fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: f64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some((kibibytes * 1024.0 / 1e6).round())
}

/// The microseconds of CPU for a bare datagram each way: the median of some tries.
#[cfg(target_os = "linux")]
pub(super) fn udp_floor_us(tries: usize) -> Result<f64, Error> {
    let floors: std::io::Result<Vec<_>> =
        (0..tries).map(|_| Ok(cellmesh_net::floor::udp_floor()?.as_secs_f64() * 1e6)).collect();
    let mut floors = floors.map_err(|error| Error::new(format!("cannot measure bare UDP: {error}")))?;
    Ok(super::report::quantile(&mut floors, 0.5))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn udp_floor_us(_: usize) -> Result<f64, Error> {
    Err(Error::new("bare UDP can be measured only on Linux"))
}
