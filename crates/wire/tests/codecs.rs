//! The hand-written formats: they read back what was written, and their bytes do not drift.

use cellmesh_wire::play::Uplink;
use cellmesh_wire::schema::{Audience, Audiences};
use cellmesh_wire::stream::{BitReader, BitWriter, Head, Header, code_bits};
use cellmesh_wire::{CellId, EntityId, Tag, Tempo, Tick, Time, Timetable, hash, record};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn any_size<T: Arbitrary + std::ops::Shr<u32, Output = T>>(bits: u32) -> impl Strategy<Value = T> {
    (any::<T>(), 0..bits).prop_map(|(number, shift)| number >> shift)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn bits_read_back_from_any_offset(items in vec((any_size::<u32>(32), any_size::<i64>(64), vec(any::<u8>(), 0..9)), 0..20)) {
        let (mut first, mut copy) = (BitWriter::default(), BitWriter::default());
        first.put(0b101, 3);
        for (number, change, blob) in &items {
            let before = first.bits();
            first.put_code(*number);
            prop_assert_eq!(first.bits() - before, code_bits(*number) as usize);
            first.put_change(*change);
            first.put_blob(blob);
        }
        copy.append(&first, 3, first.bits() as u32 - 3);
        let mut bits = BitReader::new(copy.as_bytes());
        for item in items {
            prop_assert_eq!((bits.get_code(), bits.get_change(), bits.get_blob()), item);
        }
        prop_assert!(bits.check("bits").is_ok());
        bits.get(8);
        prop_assert!(bits.check("bits").is_err());
    }

    #[test]
    fn an_uplink_keeps_its_oldest_inputs_within_its_limit(inputs in vec(vec(0..2u8, 0..4), 0..64), limit in 12..200usize) {
        let uplink = Uplink { newest: 9, earlier: 5, inputs_before: u32::MAX, inputs: inputs.iter().map(|each| &**each).collect() };
        let (whole, cut) = (uplink.encode(1200), uplink.encode(limit));
        prop_assert!(cut.len() <= limit && uplink.inputs.starts_with(&Uplink::decode(&cut).unwrap().inputs));
        prop_assert_eq!(Uplink::decode(&whole).unwrap(), uplink);
    }

    #[test]
    fn a_tick_starts_exactly_when_the_last_ends(tick in -1_000_000_000..1_000_000_000i64, rate in 1..=240u32, stretch in 0.0..12.0) {
        let timetable = Timetable::new(Tempo::full_speed(Time(12_345)).stretched(Time(777), stretch), rate);
        let start = timetable.start_of(Tick(tick));
        prop_assert_eq!([start.shifted(-1), start].map(|now| timetable.tick_at(now).0), [tick - 1, tick]);
    }
}

#[test]
fn the_extreme_changes_read_back() {
    for change in [i64::MIN, i64::MAX, -1, 0, 8, -9, 64, 512, -513] {
        let mut out = BitWriter::default();
        out.put_change(change);
        assert_eq!(BitReader::new(out.as_bytes()).get_change(), change);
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
fn an_update_has_the_bits_that_its_format_gives() {
    let header = Header {
        number: 1,
        frame: 2,
        inputs_received: 3,
        inputs_applied: 3,
        entries: 1,
        ..Header::default()
    };
    let mut out = BitWriter::default();
    header.write(&mut out);
    out.put_code(5);
    Head::Delta(2).write(&mut out);
    [0, -1, 9].into_iter().for_each(|change| out.put_change(change));
    let bits: String =
        out.as_bytes()[12..].iter().map(|byte| format!("{:08b}", byte.reverse_bits())).collect();
    let expected = "100 100 0 100000000000  01100 0 110  0 1000000 1101000100 00";
    assert_eq!(out.as_bytes()[..12], [1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0]);
    assert_eq!(bits, expected.replace(' ', ""));
    assert_eq!(Header::read(&mut BitReader::new(out.as_bytes())), Ok(header));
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
