//! What this process has taken of the machine, and what the machine takes for a packet.

use std::io;
use std::net::UdpSocket;
use std::time::Duration;

use cpu_time::ThreadTime;

/// The most memory that the process has held, where the system says.
pub(super) fn peak_megabytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: f64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some((kibibytes * 1024.0 / 1e6).round())
}

/// The microseconds of CPU to read a 30-byte datagram from one of 500 clients and send it 1,100 bytes, on loopback.
pub(super) fn udp_floor_us() -> io::Result<f64> {
    const ROUNDS: u32 = 100;
    let bind = || {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        socket.set_read_timeout(Some(Duration::from_secs(1))).map(|()| socket)
    };
    let (server, clients) = (bind()?, (0..500).map(|_| bind()).collect::<io::Result<Vec<_>>>()?);
    let (address, mut buffer, mut spent) = (server.local_addr()?, [0; 1100], Duration::ZERO);
    for batch in (0..ROUNDS).flat_map(|_| clients.chunks(50)) {
        batch.iter().try_for_each(|client| client.send_to(&buffer[..30], address).map(drop))?;
        let started = ThreadTime::try_now()?;
        for _ in batch {
            let (_, client) = server.recv_from(&mut buffer)?;
            server.send_to(&buffer, client)?;
        }
        spent += started.elapsed();
        batch.iter().try_for_each(|client| client.recv(&mut buffer).map(drop))?;
    }
    Ok(spent.as_secs_f64() * 1e6 / f64::from(ROUNDS) / clients.len() as f64)
}
