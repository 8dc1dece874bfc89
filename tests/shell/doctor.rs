//! `tensh doctor`, on a machine with any part of CUDA or none.

use super::{Folder, Run, TENSH};

#[test]
fn each_missing_part_gets_a_remedy_and_fails_the_command() {
    let run = Folder::new().tensh(&["doctor"]);
    let lines: Vec<&str> = run.out.lines().collect();
    let mut is_ready = true;
    for part in ["driver", "NVRTC", "cuBLAS"] {
        let at = lines.iter().position(|line| line.starts_with(part)).unwrap_or_else(|| panic!("{run:#?}"));
        let is_missing = lines[at].split_whitespace().nth(1) == Some("missing");
        assert_eq!(lines[at + 1].contains("to fix:"), is_missing, "{run:#?}");
        is_ready &= !is_missing;
    }
    assert_eq!((run.code, run.err.as_str()), (Some(i32::from(!is_ready)), ""));
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn a_file_that_is_no_library_is_passed_over_or_named() {
    let folder = Folder::with(&[("cuda/libnvrtc.so.13", "a download that was cut short")]);
    let run = Run::of(folder.command(TENSH).arg("doctor").env("TENSH_CUDA_PATH", folder.path("cuda")), "");
    let line = run.out.lines().find(|line| line.starts_with("NVRTC")).unwrap();
    let is_missing = line.split_whitespace().nth(1) == Some("missing");
    assert_eq!(line.contains("cuda/libnvrtc.so.13 cannot be used"), is_missing, "{run:#?}");
}
