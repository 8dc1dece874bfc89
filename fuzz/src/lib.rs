//! What the fuzz targets share.

use std::path::{Path, PathBuf};

use tensh::formats::{Checkpoint, Difference, LoadOptions, diff, save};
use tensh::{Code, Layout, Tolerance};

/// Keeps each run small, and on the thread whose coverage is measured.
pub fn confine() {
    tensh::set_max_memory(1 << 20);
    tensh::set_num_threads(1);
}

/// Checks that a file is refused as a file, or else can be inspected, and saved again without a difference.
pub fn exercise_file(name: &str, bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let [path, copy]: [PathBuf; 2] = [name, "copy.pt"].map(|name| folder.path().join(name));
    std::fs::write(&path, bytes).unwrap();
    if let Err(error) = round_trip(&path, &copy) {
        assert!(matches!(error.code(), Code::File | Code::OutOfMemory), "{error:?}");
        assert!(!error.message().contains(char::is_control), "{error:?}");
    }
}

fn round_trip(path: &Path, copy: &Path) -> tensh::Result<()> {
    let file = Checkpoint::open(path)?;
    file.inspect(&mut |_, _| {})?;
    let value = file.load(&LoadOptions::default(), &mut |_, _| {})?;
    save(&value, copy).unwrap();
    let exact = Tolerance { rtol: 0.0, atol: 0.0, equal_nan: true };
    let differences = diff(&file, &Checkpoint::open(copy).unwrap(), exact, &mut |_, _| {}).unwrap();
    assert!(differences.iter().all(|found| matches!(found, Difference::NotCompared(..))), "{differences:?}");
    Ok(())
}

/// The storage offset of each element in row-major order, by brute force. None if there are many.
pub fn offsets(layout: &Layout) -> Option<Vec<usize>> {
    let place = |mut element: i64| {
        let mut offset = layout.offset();
        for (&size, &stride) in layout.sizes().iter().zip(layout.strides()).rev() {
            offset = offset.saturating_add((element % size).saturating_mul(stride));
            element /= size;
        }
        offset as usize
    };
    (layout.numel() <= 512).then(|| (0..layout.numel()).map(place).collect())
}
