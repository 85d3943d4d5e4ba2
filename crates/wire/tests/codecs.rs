//! The hand-written formats: they read back what was written, and their bytes do not drift.

use cellmesh_wire::schema::{Audience, Audiences};
use cellmesh_wire::{CellId, EntityId, Tag, Tempo, Tick, Time, Timetable, hash, record};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_tick_starts_exactly_when_the_last_ends(tick in -1_000_000_000..1_000_000_000i64, rate in 1..=240u32, stretch in 0.0..12.0) {
        let timetable = Timetable::new(Tempo::full_speed(Time(12_345)).stretched(Time(777), stretch), rate);
        let start = timetable.start_of(Tick(tick));
        prop_assert_eq!([start.shifted(-1), start].map(|now| timetable.tick_at(now).0), [tick - 1, tick]);
    }
}

#[test]
fn a_record_has_the_bytes_that_its_format_gives() {
    let (mut fields, mut ghost) = (Vec::new(), Vec::new());
    record::push(&mut fields, Tag::of("a"), Audience::Server, |out| out.push(7));
    record::push(&mut fields, Tag(2), Audience::Private, |out| out.extend([9; 40]));
    // 0xe40c292c is the published FNV-1a hash of "a".
    assert_eq!(fields[..13], [0x2c, 0x29, 0x0c, 0xe4, 1 << 2 | 2, 7, 2, 0, 0, 0, 0xa3, 0x01, 9]);
    record::filter(&fields, Audiences::GHOST, &mut ghost);
    assert_eq!((&ghost[..], record::find(&fields, Tag(2))), (&fields[..6], Some(&[9; 40][..])));
}

#[test]
fn an_audience_reads_its_own_fields_wherever_they_stand() {
    let record = |fields: &[(Audience, u8)]| {
        let mut record = Vec::new();
        for &(audience, value) in fields {
            record::push(&mut record, Tag(1), audience, |out| out.push(value));
        }
        record
    };
    let (all, server, owner) = (Audience::Everyone, Audience::Server, Audience::Owner);
    let (one, mut public) =
        (record(&[(owner, 1), (all, 2), (all, 3), (server, 4), (owner, 5), (all, 6)]), vec![]);
    record::filter(&one, Audiences::PUBLIC, &mut public);
    assert_eq!(public, record(&[(all, 2), (all, 3), (all, 6)]));
    assert!(record::reads_alike(&one, &public, Audiences::PUBLIC));
    assert!(!record::reads_alike(&one, &public, Audiences::GHOST));
}

#[test]
fn hashes_are_splitmix_and_a_cell_that_goes_moves_only_its_own_homes() {
    assert_eq!(hash::scramble(0), 0xe220_a839_7b1d_cdaf);
    assert_ne!(hash::derive_id(0, 0, Tick(0), 0), EntityId(0));
    let cells = [1, 2, 3, 4].map(CellId);
    let moved = (0..1000).filter(|&key| hash::home_of(key, &cells) != hash::home_of(key, &cells[..3]));
    let moved: Vec<_> = moved.map(|key| hash::home_of(key, &cells)).collect();
    assert!((200..300).contains(&moved.len()) && moved.iter().all(|&home| home == Some(cells[3])));
}
