//! The `data.pkl` of a PyTorch file that has four storages of 1 KiB.

#![no_main]

use std::io::{Cursor, Write};

libfuzzer_sys::fuzz_target!(init: tensh_fuzz::confine(), |pickle: &[u8]| {
    let elements: [u8; 1024] = std::array::from_fn(|i| i as u8);
    let storages = (0..4).map(|key| (format!("archive/data/{key}"), &elements[..]));
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in storages.chain([("archive/data.pkl".into(), pickle)]) {
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(bytes).unwrap();
    }
    tensh_fuzz::exercise_file("input.pt", archive.finish().unwrap().get_ref());
});
