//! Trace files as people save them: each is read rightly, or refused with its line and cause.

use std::path::Path;

use cellmesh_replay::trace::{MAX_NAME_BYTES, Row, Trace};
use glam::{DVec3, Quat};

const PLAIN: &str = "time,id,x,y\n0,Zoë,1.5,-2\n0,7,1234.5,0.25\n0.04,Zoë,2.125,-3\n";

fn read(bytes: impl AsRef<[u8]>) -> Trace {
    Trace::parse("walk.csv", bytes.as_ref()).unwrap_or_else(|error| panic!("{error}"))
}

fn first_rows(text: &str) -> Vec<Row> {
    read(text).tracks.swap_remove(0).rows
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, line: Option<usize>, cause: &str) {
    let error = Trace::parse("walk.csv", bytes.as_ref()).expect_err(cause);
    let message = error.to_string();
    let start = line.map_or("walk.csv: ".to_owned(), |line| format!("walk.csv, line {line}: "));
    assert!(message.starts_with(&start) && message.contains(cause) && !message.contains('\n'), "{message}");
    assert_eq!(error.line(), line);
}

#[test]
fn rows_become_tracks_sorted_by_name_and_time() {
    let trace = read(PLAIN);
    assert_eq!(trace.tracks.iter().map(|track| &track.name).collect::<Vec<_>>(), ["7", "Zoë"]);
    let row = |time, x, y| Row { time, at: DVec3::new(x, y, 0.0), rotation: None };
    assert_eq!(trace.tracks[0].rows, [row(0.0, 1234.5, 0.25)]);
    assert_eq!(trace.tracks[1].rows, [row(0.0, 1.5, -2.0), row(0.04, 2.125, -3.0)]);
}

#[test]
fn every_layout_gives_the_same_trace() {
    let semicolons = PLAIN.replace(',', ";");
    let quoted: String =
        PLAIN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\" , \""))).collect();
    for text in [
        semicolons.replace('.', ","),
        format!("sep=;\n{semicolons}"),
        format!("sep=:\n{}", PLAIN.replace(',', ":")),
        PLAIN.replace(',', "\t"),
        PLAIN.replace(',', " ,\u{a0}"),
        PLAIN.replace('\n', "\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace('\n', "\n\n,,,\n \n# a remark, or two\n"),
        PLAIN.replace('\n', ",\n"),
        PLAIN.replace("time,id,x,y", "Time (s),ID,X [m],Y [m]"),
        PLAIN.replace('-', "\u{2212}"),
        PLAIN.trim_end().to_owned(),
        format!("\"The walk; id, x and y\n2024,,,\n# time,id,y,x\n\n{PLAIN}"),
        format!("# {PLAIN}"),
        format!("{PLAIN}\u{feff}{PLAIN}\x1a"),
        quoted,
        "y,note,id,x,time\n-3,\"a, \"\"b\"\"\nc\",Zoë,2.125,4e-2\n.25,,7,+1234.5,0\n-2,5\" tall,Zoë,1.5,0\n"
            .to_owned(),
    ] {
        assert_eq!(read(&text), read(PLAIN), "{text:?}");
    }
}

#[test]
fn every_encoding_gives_the_same_trace() {
    let marked = format!("\u{feff}{PLAIN}");
    assert_eq!(read(&marked), read(PLAIN));
    for text in [PLAIN, &marked] {
        for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(read(text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()), read(PLAIN));
        }
    }
    assert_eq!(read(b"time,id,x,y\n0,Zo\xeb\x92s,1,2\n").tracks[0].name, "Zoë’s");
}

#[test]
fn the_rest_of_the_file_settles_what_a_mark_means() {
    for (rows, x) in [
        ("0;a;1,234;0\n1;a;0,5;0", 1.234),
        ("0;a;1.234;0\n1;a;0.125;0", 1.234),
        ("0;a;1.234;1.000,5", 1234.0),
        ("0;a;1,234;1,000.5", 1234.0),
        ("0;a;-1 234 567,5;0", -1_234_567.5),
        ("0;a;1'234.5;0", 1234.5),
        ("0;a;1,234e3;0", 1234.0),
    ] {
        assert_eq!(first_rows(&format!("time;id;x;y\n{rows}"))[0].at.x, x, "{rows}");
    }
    assert_eq!(first_rows("time,id,x,y\n0,a,1.234,0")[0].at.x, 1.234);
    for rows in ["0;a;1,234;0", "0;a;1.234;0", "0;a;1,234;0.5", "0;a;1.234;0,5", "0.5;a;1,234;0,5"] {
        assert_refused(format!("time;id;x;y\n{rows}"), Some(2), "thousands or decimals");
    }
}

#[test]
fn times_start_at_zero_without_rounding_noise() {
    for (first, second, seconds) in [
        ("1700000000.12", "1700000000.16", 0.04),
        ("1700000000.000000001", "1.700000000000000003e9", 2e-9),
        ("-0.1", "0.2", 0.3),
        ("0", "0.03333333333333333", 1.0 / 30.0),
    ] {
        let rows = first_rows(&format!("time,id,x,y\n{second},a,0,0\n{first},a,0,0\n"));
        assert_eq!([rows[0].time, rows[1].time], [0.0, seconds]);
    }
}

#[test]
fn only_a_height_other_than_zero_makes_a_trace_3d() {
    for (z, is_3d) in [("", false), ("0", false), ("-1e12", true)] {
        assert_eq!(read(format!("time,id,x,y,z\n0,a,1,2,{z}\n")).is_3d, is_3d);
    }
}

#[test]
fn rotations_are_kept_as_written_unless_far_from_unit() {
    let rows = first_rows("time,id,x,y,qx,qy,qz,qw\n0,a,0,0,0,0,0.707,0.707\n1,a,0,0,0,0,0,2\n2,a,0,0,,,,\n");
    let rotations: Vec<_> = rows.iter().map(|row| row.rotation).collect();
    assert_eq!(rotations, [Some(Quat::from_xyzw(0.0, 0.0, 0.707, 0.707)), Some(Quat::IDENTITY), None]);
}

#[test]
fn a_dump_reads_back() {
    let trace = read(
        "time,id,kind,cell,x,y,z,qx,qy,qz,qw,motto\n\
         0,1,score,0,,,,,,,,\n\
         1,18446744073709551615,tank,1,0.30000000000000004,2,3,0,0,0,1,\"fire,\n\"\"now\"\"\0\"\n\
         1,18446744073709551614,flag,0,4,5,6,,,,,\n\
         1,18446744073709551614,flag,0,4,5,6,,,,,\n",
    );
    let rows: Vec<_> = trace.tracks.iter().map(|track| track.rows.as_slice()).collect();
    let flag = Row { time: 1.0, at: DVec3::new(4.0, 5.0, 6.0), rotation: None };
    let tank = Row { time: 1.0, at: DVec3::new(0.1 + 0.2, 2.0, 3.0), rotation: Some(Quat::IDENTITY) };
    assert_eq!(rows, [[flag], [tank]]);
}

#[test]
fn a_bad_header_is_refused() {
    for (header, cause) in [
        ("time,id,x", "no column y"),
        ("t;id;x;y", "no column time"),
        ("time,id,x,y,X", "column x twice"),
        ("time,id,x,y,qx,qy,qz", "no column qw"),
        ("time (ms),id,x,y", "must be in seconds"),
        ("time,id,x (m),y (km)", "one unit"),
        ("time,id,x,y", "no rows"),
    ] {
        assert_refused(format!("A title\n{header}\n\n"), Some(2), cause);
    }
    assert_refused("0,1,2,3\n", Some(1), "no header");
}

#[test]
fn rows_above_the_header_are_not_taken_for_a_title() {
    assert_refused("0,a,1,2\ntime,id,x,y\n1,a,1,2\n", Some(1), "above the header");
}

#[test]
fn a_bad_row_is_refused_with_its_true_line() {
    let long_name = format!("1,{},1,2,3,,,,", "n".repeat(MAX_NAME_BYTES + 1));
    for (row, cause) in [
        ("1,a,NaN,2,3,,,,", "x is \"NaN\""),
        ("1,a,1,inf,3,,,,", "y is \"inf\""),
        ("1,a,1e999,2,3,,,,", "not a finite number"),
        ("1,a,1.2.3,2,3,,,,", "not a finite number"),
        ("1,a,1 2,2,3,,,,", "not a finite number"),
        ("1,a,2e12,2,3,,,,", "beyond the limit"),
        ("1,a,,,,,,,", "x is empty"),
        ("1,a,1,2,,,,,", "z is empty, but line 4"),
        ("1, ,1,2,3,,,,", "id is empty"),
        ("1,1.23457E+18,1,2,3,,,,", "rounded"),
        ("10,Total,2,4,6,,,,", "summary"),
        (&long_name, "longer than 64"),
        (",a,1,2,3,,,,", "time is empty"),
        ("#N/A,a,1,2,3,,,,", "not a number of seconds"),
        ("12:30:01,a,1,2,3,,,,", "not a number of seconds"),
        ("1700000000000,a,1,2,3,,,,", "not milliseconds"),
        ("1,a,1", "ends before the column y"),
        ("1,a,1,5,2,3,,,,,", "11 cells but the header 10"),
        ("1,a,1,2,3,0,0,,1", "qz is empty"),
        ("1,a,1,2,3,0,0,0,0", "zero length"),
        ("1,a,1,2,3,,,,,\"open", "quote"),
        ("0.0,a,1,2,4,,,,", "different position at the same time on line 4"),
        ("0,a,1,2,3,0,0,0,1", "different rotation"),
    ] {
        let text = format!(
            "Title\n\ntime,id,x,y,z,qx,qy,qz,qw,note\n0,a,1,2,3,,,,,\"two\nlines\"\n\n\n{row}\n9,a,1,2,3,,,,,\"end\"\n"
        );
        for line_end in ["\n", "\r\n", "\r"] {
            assert_refused(text.replace('\n', line_end), Some(8), cause);
        }
    }
}

#[test]
fn what_is_not_a_text_table_is_refused() {
    assert_refused(" \n", None, "empty");
    assert_refused(b"PK\x03\x04\x14\0", None, "spreadsheet");
    assert_refused(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", Some(3), "binary");
    assert_refused([PLAIN.as_bytes(), b"1,Zo\xeb,1,2\n"].concat(), Some(5), "UTF-8");
    let missing = Trace::read(Path::new("no-such-trace.csv")).unwrap_err().to_string();
    assert!(missing.starts_with("no-such-trace.csv: cannot read"), "{missing}");
}

#[test]
fn a_damaged_file_is_refused_or_gives_a_sound_trace() {
    const NOISE: &[u8] = b"\0\t\n\r \"#'(),-.019;=Ee]\xa0\xc3\xff";
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % limit
    };
    for _ in 0..5_000 {
        let mut bytes = PLAIN.as_bytes().to_vec();
        for _ in 0..=below(4) {
            let at = below(bytes.len());
            bytes.splice(at..at + below(2), [NOISE[below(NOISE.len())]]);
        }
        for track in Trace::parse("walk.csv", &bytes).map(|trace| trace.tracks).unwrap_or_default() {
            assert!(!track.name.is_empty() && track.rows[0].time >= 0.0);
            assert!(track.rows.is_sorted_by(|a, b| a.time < b.time));
            assert!(track.rows.iter().all(|row| row.at.is_finite() && row.time.is_finite()));
        }
    }
}
