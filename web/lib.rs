//! Internal to cellmesh: the browser client and the pages, each with the path that it is served at.

macro_rules! files {
    ($($served:literal from $folder:literal: $($name:literal),*;)*) => {
        &[$($((concat!($served, $name), include_str!(concat!($folder, $name))),)*)*]
    };
}

/// The browser client, and the viewer that uses it.
pub const CLIENT: &[(&str, &str)] = files! {
    "cellmesh/" from "src/": "client.js", "clock.js", "index.js", "inputs.js", "kit.css", "kit.js",
        "outline.js", "picture.js", "predictor.js", "receipts.js", "relocation.js",
        "session.js", "tether.js", "trail.js", "transports.js", "view.js";
    "cellmesh/wire/" from "src/wire/": "bits.js", "bytes.js", "entry.js", "hello.js", "layout.js", "parts.js",
        "record.js", "schema.js";
    "" from "viewer/": "viewer.html", "viewer.js";
};

/// The inspector.
pub const INSPECTOR: &[(&str, &str)] = files! {
    "" from "inspector/": "api.js", "borders.js", "cells.js", "details.js", "dom.js", "grapes.js", "zones.js",
        "index.html", "inspector.css", "main.js", "map.js";
};

#[test]
fn every_file_is_embedded() {
    let embedded: Vec<_> = CLIENT.iter().chain(INSPECTOR).map(|file| file.1).collect();
    let folders = ["src", "src/wire", "viewer", "inspector"].map(|folder| std::fs::read_dir(folder).unwrap());
    for path in folders.into_iter().flatten().map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        assert!(
            embedded.contains(&&*std::fs::read_to_string(&path).unwrap()),
            "lib.rs lacks {}",
            path.display()
        );
    }
}
