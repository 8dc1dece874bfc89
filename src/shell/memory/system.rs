//! What Linux allows this process, and what happens when that runs out.

use std::fs::read_to_string;
use std::path::Path;

/// The physical memory, or the least limit of this process's control groups.
pub fn memory() -> Option<usize> {
    // SAFETY: `sysconf` has no preconditions.
    let physical =
        unsafe { libc::sysconf(libc::_SC_PHYS_PAGES).checked_mul(libc::sysconf(libc::_SC_PAGESIZE)) };
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let hierarchies = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = hierarchies.flat_map(|(root, group, file)| {
        Path::new(group).ancestors().map(move |group| Path::new(root).join(group).join(file))
    });
    let limits = files.filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
    limits.chain(physical.and_then(|nbytes| usize::try_from(nbytes).ok())).min()
}

/// The limit that `ulimit -v` has set.
pub fn address_space() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is valid for the write.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    (limit.rlim_cur != libc::RLIM_INFINITY).then_some(limit.rlim_cur as usize)
}

/// Rust aborts when a caller cannot handle a failed allocation. This turns that into an error and exit code 1.
#[cold]
pub fn explain_abort() {
    extern "C" fn exit_with_error(_signal: libc::c_int) {
        const HUMAN: &str = "error: out_of_memory: a value outgrew the memory that `--max-memory` allows\n";
        const JSON: &str = "{\"code\":\"out_of_memory\",\"help\":null,\"labels\":[],\
            \"message\":\"a value outgrew the memory that `--max-memory` allows\",\"severity\":\"error\"}\n";
        let message = if crate::shell::terminal::wants_json() { JSON } else { HUMAN };
        // SAFETY: both calls are allowed in a signal handler, and `message` is valid for its length.
        unsafe {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
            libc::_exit(1);
        }
    }
    // SAFETY: the handler has the type that `signal` expects.
    unsafe { libc::signal(libc::SIGABRT, exit_with_error as *const () as libc::sighandler_t) };
}
