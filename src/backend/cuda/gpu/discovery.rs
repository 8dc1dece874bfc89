//! Finding NVRTC and cuBLAS, which many users have only because pip or conda installed them with PyTorch.
//!
//! cudarc looks only on the loader's path and only for the CUDA version that it was built for, so these two are
//! loaded here.

use std::env;
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::base::{Code, Error, Result};

/// The variable that names folders to search before all others.
const OVERRIDE: &str = "TENSH_CUDA_PATH";

/// The oldest major version of CUDA whose libraries tensh uses.
const OLDEST: u32 = 12;

/// A library of the CUDA toolkit.
pub(super) struct Wanted {
    pub title: &'static str,
    /// File names, the most preferred first.
    pub files: &'static [&'static str],
    /// Its pip package without the `nvidia-`, which with `_` for `-` is also that package's folder under CUDA 12.
    pub package: &'static str,
    pub needed_for: &'static str,
}

/// A library that stays loaded for the rest of the process.
pub(super) struct Loaded {
    library: &'static Library,
    /// A bare file name, if the loader found it.
    pub path: PathBuf,
}

impl Loaded {
    /// # Safety
    ///
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F, String> {
        // SAFETY: the caller's promise, and the library is never unloaded.
        unsafe { self.library.get::<F>(name.as_bytes()) }
            .map(|symbol| *symbol)
            .map_err(|_| format!("it lacks {name}"))
    }

    /// Loads a library from the same folder, so that the loader knows it when this one asks for it by name.
    pub fn load_companion(&self, file: &str) {
        let _ = load(&self.path.with_file_name(file));
    }
}

fn load(path: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: NVIDIA's libraries have no preconditions for loading, and the user chose the folders.
    unsafe { Library::new(path) }.map(|library| &*Box::leak(Box::new(library)))
}

/// Refuses a library of a major version that tensh, the driver or the devices cannot use.
pub(super) fn check_major(major: u32, newest: u32) -> Result<(), String> {
    match major {
        ..OLDEST => Err(format!("it is from CUDA {major}, and tensh needs {OLDEST} or later")),
        _ if major > newest => {
            Err(format!("it is from CUDA {major}, and this driver and GPU take at most {newest}"))
        }
        _ => Ok(()),
    }
}

/// The first library that `bind` accepts. `newest` is the newest major version of CUDA that could run.
pub(super) fn find<T>(wanted: &Wanted, newest: u32, bind: impl Fn(Loaded) -> Result<T, String>) -> Result<T> {
    let mut refusal = None;
    for folder in folders(wanted.package, |name| env::var_os(name)) {
        let on_loader_path = folder.as_os_str().is_empty();
        for path in
            wanted.files.iter().map(|file| folder.join(file)).filter(|path| on_loader_path || path.is_file())
        {
            let reason = match load(&path) {
                Ok(library) => match bind(Loaded { library, path: path.clone() }) {
                    Ok(found) => return Ok(found),
                    Err(reason) => reason,
                },
                Err(_) if on_loader_path => continue,
                Err(error) => std::error::Error::source(&error).unwrap_or(&error).to_string(),
            };
            refusal.get_or_insert_with(|| format!("; {} cannot be used: {reason}", path.display()));
        }
    }
    let Wanted { title, package, needed_for, .. } = wanted;
    let (major, suffix) = if newest > OLDEST { ("", "") } else { (" 12", "-cu12") };
    let update = if newest < OLDEST { "update the NVIDIA driver to 525 or later, then " } else { "" };
    let message = format!("{title}, which {needed_for}, was not found{}", refusal.unwrap_or_default());
    Err(Error::new(Code::Device, message).with_hint(format!(
        "{update}activate an environment that has PyTorch for CUDA{major}, or `pip install nvidia-{package}{suffix}` \
         in an active one, or set {OVERRIDE} to the library's folder"
    )))
}

/// Where to look, in order. The empty path stands for the loader's own search.
fn folders(package: &str, variable: impl Fn(&str) -> Option<std::ffi::OsString>) -> Vec<PathBuf> {
    let paths = |name| -> Vec<PathBuf> {
        let list = variable(name).unwrap_or_default();
        env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
    };
    // Without an active environment, pip installs beside the first Python on the path, or in the user's folder.
    let python =
        paths("PATH").into_iter().find(|folder| folder.is_absolute() && folder.join("python3").is_file());
    let roots = (paths("VIRTUAL_ENV").into_iter().chain(paths("CONDA_PREFIX")))
        .chain(paths("CUDA_HOME"))
        .chain(paths("CUDA_PATH"))
        .chain(python.and_then(|folder| folder.parent().map(Path::to_owned)))
        .chain(paths("HOME").into_iter().map(|home| home.join(".local")))
        .chain(["/usr/local", "/usr/local/cuda"].map(PathBuf::from));

    let mut folders: Vec<PathBuf> =
        paths(OVERRIDE).iter().flat_map(|root| library_folders(root, package)).collect();
    folders.push(PathBuf::new());
    folders.extend(roots.flat_map(|root| library_folders(&root, package)));
    folders
}

/// The folders that may hold libraries, under a Python environment, a toolkit or a plain folder.
fn library_folders(root: &Path, package: &str) -> Vec<PathBuf> {
    let mut pythons: Vec<PathBuf> = (root.join("lib").read_dir().into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("python"))
        .map(|entry| entry.path())
        .collect();
    pythons.sort();
    pythons.push(root.join("Lib"));
    let sites =
        pythons.iter().flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    let packages = ["nvidia/cu13".into(), format!("nvidia/{}", package.replace('-', "_")), "torch".into()];
    let bases =
        sites.flat_map(|site| packages.each_ref().map(|package| site.join(package))).chain([root.to_owned()]);
    let inside: &[&str] = if cfg!(windows) {
        &["", "bin", "bin/x64", "bin/x86_64", "lib", "Library/bin"]
    } else {
        &["", "lib64", "lib"]
    };
    bases
        .flat_map(|base| inside.iter().map(move |folder| base.join(folder)))
        .filter(|folder| folder.is_dir())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn the_override_comes_first_then_the_loader_then_the_environment() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path);
        let expected = [
            at("chosen"),
            PathBuf::new(),
            at("venv/lib/python3.12/site-packages/nvidia/cu13/lib"),
            at("conda/lib/python3.10/site-packages/nvidia/cuda_nvrtc/lib"),
            at("conda/lib"),
            at("toolkit/lib64"),
        ];
        expected.iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        let variables = [
            (OVERRIDE, "chosen"),
            ("VIRTUAL_ENV", "venv"),
            ("CONDA_PREFIX", "conda"),
            ("CUDA_HOME", "toolkit"),
        ];
        let mut found =
            folders("cuda-nvrtc", |name| Some(at(variables.iter().find(|(key, _)| *key == name)?.1).into()));
        found.retain(|folder| expected.contains(folder));
        assert_eq!(found, expected);
    }

    #[test]
    fn a_missing_library_is_a_device_error_that_says_how_to_get_it() {
        let wanted = Wanted {
            title: "Absent",
            files: &["libtensh-absent.so"],
            package: "absent",
            needed_for: "helps",
        };
        let error = find(&wanted, 12, |_| Ok(())).unwrap_err();
        assert_eq!((error.code(), error.message()), (Code::Device, "Absent, which helps, was not found"));
        assert!(error.hint().unwrap().contains("pip install nvidia-absent-cu12"));
    }
}
