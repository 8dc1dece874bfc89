//! Files that appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::io_error;
use crate::base::{Result, fail};

/// A finished temporary file beside its destination. Dropping it deletes it.
pub(super) struct Draft {
    temporary: PathBuf,
    destination: PathBuf,
}

impl Draft {
    /// Has `write` fill a new file, to replace `path` or what `path` links to, with that file's permissions.
    pub fn write(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<Draft> {
        let destination = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let replaced = fs::metadata(&destination).ok();
        if replaced.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            fail!(File, "it exists and is not a regular file");
        }
        let (file, temporary) = create_beside(&destination).map_err(io_error)?;
        let draft = Draft { temporary, destination };
        if let Some(metadata) = &replaced {
            file.set_permissions(metadata.permissions()).map_err(io_error)?;
        }
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out)?;
        let file = out.into_inner().map_err(|error| io_error(error.into_error()))?;
        if replaced.is_some() {
            // Otherwise a power cut just after the rename could lose the old contents and the new.
            file.sync_data().map_err(io_error)?;
        }
        Ok(draft)
    }

    /// Moves it into place.
    pub fn publish(self) -> Result<()> {
        fs::rename(&self.temporary, &self.destination).map_err(io_error)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // Gone already if it was published.
        let _ = fs::remove_file(&self.temporary);
    }
}

fn create_beside(destination: &Path) -> io::Result<(File, PathBuf)> {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    loop {
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let path = destination.with_file_name(format!(".tensh-{}-{serial}.partial", std::process::id()));
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            outcome => return outcome.map(|file| (file, path)),
        }
    }
}
