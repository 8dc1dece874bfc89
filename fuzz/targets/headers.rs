//! Whole files of every format. The files in `tests/fixtures` are good seeds.

#![no_main]

libfuzzer_sys::fuzz_target!(init: tensh_fuzz::confine(), |bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    // Without their checksums, changed entries of an archive reach the parsers.
    for at in 0..bytes.len().saturating_sub(20) {
        if bytes[at..].starts_with(b"PK\x01\x02") {
            bytes[at + 16..at + 20].fill(0);
        }
    }
    let name = match bytes[..] {
        [0x93, ..] => "input.npy",
        [b'{', ..] => "input.safetensors.index.json",
        [b'P', ..] if bytes.windows(4).any(|word| word == b".npy") => "input.npz",
        [b'P', ..] | [0x80, 2..=5, ..] => "input.pt",
        _ => "input.safetensors",
    };
    tensh_fuzz::exercise_file(name, &bytes);
});
