//! Reads a trace before anything is timed.

use anyhow::{Result, ensure};
use bevy::math::DVec2;

use crate::{Workload, protocol::Position};

pub struct Period {
    pub places_m: Vec<DVec2>,
    pub positions: Vec<Position>,
}

pub fn read(path: &str, workload: &Workload) -> Result<Vec<Period>> {
    let mut frames: Vec<Vec<DVec2>> = Vec::new();
    for row in csv::Reader::from_path(path)?.deserialize() {
        let (time, id, x, y): (f64, usize, f64, f64) = row?;
        let period = (time * workload.rate_hz as f64).round() as usize;
        if period == frames.len() {
            frames.push(Vec::new());
        }
        ensure!(frames.get(period).is_some_and(|frame| frame.len() == id), "rows out of order at {time} s");
        ensure!([x, y].iter().all(|at| (0.0..=workload.side_m).contains(at)), "off the map at {time} s");
        frames[period].push(DVec2::new(x, y));
    }
    let players = frames.first().map_or(0, Vec::len);
    ensure!(frames.iter().all(|frame| frame.len() == players), "a period lacks a player");

    Ok(frames.into_iter().map(|places_m| period(places_m, workload)).collect())
}

fn period(places_m: Vec<DVec2>, workload: &Workload) -> Period {
    let steps = |metres: f64| (metres / workload.step_m()).round() as u16;
    let positions = places_m.iter().map(|at| Position { x: steps(at.x), y: steps(at.y) }).collect();
    Period { places_m, positions }
}
