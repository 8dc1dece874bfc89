//! Loading, saving, inspecting and comparing files. `tests/fixtures/make.py` wrote the fixtures.

#[cfg(feature = "shell")]
mod commands;
mod corrupt;
mod examine;
mod read;
mod write;

use std::path::{Path, PathBuf};

use tensh::formats::{Checkpoint, Difference, Summary, Value, diff};
use tensh::{Code, Layout, Result, Tensor, Tolerance};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// A folder that is deleted with this value.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    fn save(&self, name: &str, value: &Value) -> PathBuf {
        tensh::formats::save(value, self.path(name)).unwrap();
        self.path(name)
    }
}

/// The tensor at a path such as `model/embed`.
fn tensor<'a>(value: &'a Value, path: &str) -> &'a Tensor {
    path.split('/').try_fold(value, Value::get).and_then(Value::as_tensor).expect(path)
}

fn floats(tensor: &Tensor) -> Vec<f64> {
    tensor.scalars().unwrap().into_iter().map(|value| value.to_f64()).collect()
}

/// 0, 1, 2 and so on, in `float32`.
fn ramp(len: i64) -> Tensor {
    Tensor::from_slice(&(0..len).map(|i| i as f32).collect::<Vec<_>>(), &[len]).unwrap()
}

fn view(of: &Tensor, sizes: &[i64], strides: &[i64], offset: i64) -> Tensor {
    Tensor::from_storage(&of.storage(), of.dtype(), Layout::new(sizes, strides, offset).unwrap()).unwrap()
}

fn inspect(path: &Path) -> Result<Summary> {
    Checkpoint::open(path)?.inspect(&mut |_, _| {})
}

fn differences(a: &Path, b: &Path) -> Result<Vec<Difference>> {
    diff(
        &Checkpoint::open(a)?,
        &Checkpoint::open(b)?,
        Tolerance { rtol: 0.0, atol: 0.0, equal_nan: true },
        &mut |_, _| {},
    )
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.expect_err(cause);
    assert!(
        error.code() == Code::File && error.message().contains(cause),
        "{error:?} does not name {cause:?}"
    );
}
