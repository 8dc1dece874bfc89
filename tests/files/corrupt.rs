//! Truncated, corrupt and hostile files: each is an error that names its cause, in bounded time and memory.

use tensh::formats::{SaveOptions, load, save_with};

use super::*;

/// A seeded stream of small numbers.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

const FIXTURES: [&str; 9] = [
    "views.pt",
    "views-old.pt",
    "training.ckpt",
    "foreign.pt",
    "dtypes.safetensors",
    "tied.safetensors",
    "fortran-big-endian.npy",
    "arrays.npz",
    "compressed.npz",
];

const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";

fn places(bytes: &[u8], wanted: &[u8]) -> Vec<usize> {
    (0..bytes.len()).filter(|&at| bytes[at..].starts_with(wanted)).collect()
}

/// A file of PyTorch's old format, which has no checksums, around one pickle's opcodes.
fn around_pickle(opcodes: &[u8]) -> Vec<u8> {
    [b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N.", opcodes, b".]."].concat()
}

fn safetensors(header: &str, data: usize) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), &vec![0; data]].concat()
}

#[test]
fn every_truncation_is_refused() {
    let folder = Folder::new();
    for name in FIXTURES {
        let path = folder.write(name, std::fs::read(fixture(name)).unwrap());
        let file = std::fs::File::options().write(true).open(&path).unwrap();
        for len in (1..file.metadata().unwrap().len()).rev().step_by(7) {
            file.set_len(len).unwrap();
            let error = Checkpoint::open(&path).unwrap_err();
            let named = ["truncated", "without an end"].iter().any(|cause| error.message().contains(cause));
            assert!(error.code() == Code::File && named, "{name} cut to {len}: {error}");
        }
    }
}

#[test]
fn seeded_mutations_are_loaded_or_refused() {
    const NUMBERS: [&[u8]; 6] =
        [&[0xff; 8], &[0xff, 0xff, 0xff, 0x7f], &[0; 4], b"99999999999", b"-1", &[0x80]];
    let (folder, mut random) = (Folder::new(), Random(1));
    for name in FIXTURES {
        let mut original = std::fs::read(fixture(name)).unwrap();
        // Without their checksums, the entries of an archive reach the parsers.
        for entry in places(&original, DIRECTORY_ENTRY) {
            original[entry + 16..][..4].fill(0);
        }
        let mut loaded = 0;
        for _ in 0..500 {
            let mut bytes = original.clone();
            for _ in 0..=random.below(2) {
                let (at, from) = (random.below(bytes.len()), random.below(bytes.len()));
                let patch = match random.below(3) {
                    0 => &[bytes[at] ^ (1 << random.below(8))][..],
                    1 => NUMBERS[random.below(NUMBERS.len())],
                    _ => &original[from..(from + 6).min(original.len())],
                };
                bytes[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = *new);
            }
            let path = folder.write(name, bytes);
            let outcomes =
                [inspect(&path).err(), differences(&path, &fixture(name)).err(), load(&path).err()];
            loaded += usize::from(outcomes[0].is_none());
            outcomes
                .iter()
                .flatten()
                .for_each(|error| assert_eq!(error.code(), Code::File, "{name}: {error}"));
            std::fs::remove_file(path).unwrap();
        }
        assert!((1..500).contains(&loaded), "{loaded} mutations of {name} were readable");
    }
}

#[test]
fn a_changed_element_fails_its_checksum() {
    let folder = Folder::new();
    for name in ["t.pt", "t.npz"] {
        let mut bytes = std::fs::read(folder.save(name, &Value::from_iter([("t", ramp(400_000))]))).unwrap();
        bytes[1_000_000] ^= 1;
        let path = folder.write(name, bytes);
        assert_refused(load(&path), "in \"t\", it is corrupt");
        assert_refused(inspect(&path), "CRC-32");
    }
}

#[test]
fn hostile_pickles() {
    let refused = |opcodes: &[u8], cause| {
        assert_refused(load(Folder::new().write("p.pt", around_pickle(opcodes))), cause)
    };
    refused(b"]q\0h\0a", "contains itself");
    refused(&[&b"N"[..], &[0x85; 100_000]].concat(), "nested more than 100 deep");
    // Each level holds the one below twice.
    let doubling = [&b"X\0\0\x01\0"[..], &[b'x'; 1 << 16], &b"q\0h\0\x86".repeat(60)].concat();
    refused(&doubling, "unfolds into too many values");
    refused(b"X\xff\xff\xff\xffshort", "truncated");
    refused(b"cos\nsystem\n(X\x02\0\0\0lstR", "needs \"os.system\"");
    refused(b"cos\nsystem\n(X\x02\0\0\0lstR0}", "needs \"os.system\"");
    refused(b"h\x05", "a reference to nothing");
    refused(b"(ios\nsystem\n", "unsupported opcode");
}

#[test]
fn a_tensor_cannot_reach_past_its_storage() {
    let mut bytes = std::fs::read(fixture("views-old.pt")).unwrap();
    let offset = places(&bytes, b"QK\x28")[0] + 2;
    bytes[offset] = 99;
    assert_refused(load(Folder::new().write("far.pt", bytes)), "reach 808 bytes into a storage of 800");
}

#[test]
fn zip_bombs() {
    let folder = Folder::new();
    let value = Value::from_iter([("a", ramp(100)), ("b", ramp(100))]);
    save_with(&value, folder.path("z.npz"), &SaveOptions { compress: true, ..Default::default() }).unwrap();
    let original = std::fs::read(folder.path("z.npz")).unwrap();
    let second = places(&original, DIRECTORY_ENTRY)[1];
    for (field, number, cause) in [(24, 1_u32 << 31, "cannot hold"), (42, 0, "overlap")] {
        let mut bytes = original.clone();
        bytes[second + field..][..4].copy_from_slice(&number.to_le_bytes());
        assert_refused(load(folder.write("z.npz", bytes)), cause);
    }
}

#[test]
fn headers_cannot_claim_more_than_the_file_holds() {
    let folder = Folder::new();
    let entry =
        |shape: &str, offsets: &str| format!(r#"{{"dtype":"F32","shape":{shape},"data_offsets":{offsets}}}"#);
    let one = entry("[1]", "[0,4]");
    for (header, cause) in [
        (format!(r#"{{"a":{}}}"#, entry("[1099511627776]", "[0,4398046511104]")), "truncated"),
        (format!(r#"{{"a":{}}}"#, entry("[1099511627776]", "[0,4]")), "but the header gives it 4"),
        (
            format!(r#"{{"a":{}}}"#, entry("[4294967296,4294967296,0]", "[0,0]")),
            "no tensor can have the shape",
        ),
        (format!(r#"{{"a":{one},"b":{one}}}"#), "overlap"),
        ("{}".into(), "belong to no tensor"),
        ("[".repeat(100_000), "stops being a JSON object"),
    ] {
        assert_refused(load(folder.write("h.safetensors", safetensors(&header, 4))), cause);
    }
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (1099511627776,)}";
    let array = [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    assert_refused(load(folder.write("h.npy", array)), "truncated");
}

#[test]
fn an_index_cannot_name_a_file_outside_its_folder() {
    let folder = Folder::new();
    let outside = folder.save("outside.safetensors", &Value::from_iter([("t", ramp(1))]));
    std::fs::create_dir(folder.path("model")).unwrap();
    let index = |shard: &str| {
        load(folder.write("model/m.safetensors.index.json", format!(r#"{{"weight_map":{{"t":{shard:?}}}}}"#)))
    };
    assert_refused(index("../outside.safetensors"), "not a file in its folder");
    assert_refused(index(outside.to_str().unwrap()), "not a file in its folder");
    assert_refused(index("m.safetensors.index.json"), "neither a safetensors nor a PyTorch file");
    assert_refused(index("absent.safetensors"), "in its shard \"absent.safetensors\"");
}

#[test]
fn what_only_has_a_models_name_is_called_what_it_is() {
    let folder = Folder::new();
    let copy = |name| std::fs::read(fixture(name)).unwrap();
    assert_refused(
        load(folder.write("a.safetensors", "version https://git-lfs.github.com/spec/v1\n")),
        "Git LFS pointer",
    );
    assert_refused(load(folder.write("a.bin", "<!DOCTYPE html><title>404</title>")), "a web page");
    assert_refused(load(folder.write("a.npy", "")), "empty");
    assert_refused(load(folder.write("a.pt", copy("tied.safetensors"))), "a safetensors file");
    assert_refused(load(folder.write("b.safetensors", copy("views.pt"))), "a zip archive");
    assert_refused(load(folder.write("a.txt", "1")), "extension");
    assert_refused(load(folder.path("")), "a folder");
}
