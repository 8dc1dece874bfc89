//! Compiled kernels on disk, one to a file.
//!
//! A file is named by a hash of everything that went into it, so none is ever stale. It appears by an atomic rename
//! and starts with a checksum, so a torn or damaged one is only a miss. A cache that cannot be written is no error.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use xxhash_rust::xxh3::xxh3_128;

pub(super) fn folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("TENSH_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(chosen.or_else(|| Some(dirs::cache_dir()?.join("tensh")))?.join("kernels"))
}

/// Where it is, and whether it works.
pub(super) fn describe() -> String {
    const OTHERWISE: &str = "so every run compiles its kernels again; set TENSH_CACHE_DIR";
    let Some(folder) = folder() else { return format!("none, {OTHERWISE}") };
    let probe = Entry::new(folder.clone(), &format!("probe {}", std::process::id()));
    probe.write(&[]);
    match fs::remove_file(probe.path) {
        Ok(()) => folder.display().to_string(),
        Err(_) => format!("{} cannot be written, {OTHERWISE}", folder.display()),
    }
}

pub(super) struct Entry {
    path: PathBuf,
    key: u128,
}

impl Entry {
    pub fn new(folder: PathBuf, ingredients: &str) -> Entry {
        let key = xxh3_128(ingredients.as_bytes());
        Entry { path: folder.join(format!("{key:032x}")), key }
    }

    /// Covers the key too, so that one kernel's file cannot pass for another's.
    fn checksum(&self, image: &[u8]) -> [u8; 16] {
        (xxh3_128(image) ^ self.key).to_le_bytes()
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let bytes = fs::read(&self.path).ok()?;
        let (checksum, image) = bytes.split_first_chunk()?;
        (*checksum == self.checksum(image)).then(|| image.to_vec())
    }

    pub fn write(&self, image: &[u8]) {
        static WRITES: AtomicUsize = AtomicUsize::new(0);
        let unique = format!("{}-{}", std::process::id(), WRITES.fetch_add(1, Ordering::Relaxed));
        let draft = self.path.with_extension(unique);
        let written = (self.path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&draft, [&self.checksum(image)[..], image].concat()))
            .and_then(|()| fs::rename(&draft, &self.path));
        if written.is_err() {
            let _ = fs::remove_file(draft);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_intact_file_of_the_same_kernel_is_a_hit() {
        let root = tempfile::tempdir().unwrap();
        let [entry, other] = ["a", "b"].map(|source| Entry::new(root.path().join("kernels"), source));
        assert_eq!(entry.read(), None);
        entry.write(b"image");
        assert_eq!(entry.read().unwrap(), b"image");

        let intact = fs::read(&entry.path).unwrap();
        fs::write(&other.path, &intact).unwrap();
        assert_eq!(other.read(), None);
        for len in 0..intact.len() {
            fs::write(&entry.path, &intact[..len]).unwrap();
            assert_eq!(entry.read(), None);
        }
        entry.write(b"again");
        assert_eq!(entry.read().unwrap(), b"again");
        assert_eq!(fs::read_dir(root.path().join("kernels")).unwrap().count(), 2);
    }
}
