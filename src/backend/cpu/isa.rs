//! Run-time choice of instructions.
//!
//! Loops are plain Rust, compiled twice on x86-64 (for AVX2 and for any processor) and once elsewhere, where
//! the baseline has vectors and fused multiply-add. Rust never reorders float arithmetic, so every copy of a
//! loop, and its scalar tail, gives the same bits.

/// Whether the processor has AVX2, FMA, F16C and the bit instructions that came with them.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn has_avx2() -> bool {
    use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
    const UNKNOWN: u8 = 2;
    static FOUND: AtomicU8 = AtomicU8::new(UNKNOWN);

    #[cold]
    fn detect() -> bool {
        use std::arch::is_x86_feature_detected as has;
        let found =
            has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2") && has!("popcnt");
        // The variable lets tests reach the portable loops on any machine.
        let found = found && std::env::var_os("TENSH_NO_AVX2").is_none();
        FOUND.store(found.into(), Relaxed);
        found
    }

    match FOUND.load(Relaxed) {
        1 => true,
        0 => false,
        _ => detect(),
    }
}

/// Runs `body` compiled for the widest vectors at hand. It, and all that it calls, must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,popcnt")]
        fn with_avx2<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[inline(never)]
        fn portable<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: the processor has the features.
        if has_avx2() { unsafe { with_avx2(body) } } else { portable(body) }
    }
    #[cfg(not(target_arch = "x86_64"))]
    body()
}

/// Hints that the cache line at `address`, which need not be valid, will soon be read.
#[inline(always)]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8)
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
