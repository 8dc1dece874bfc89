//! Run-time choice of instructions.
//!
//! Loops are plain Rust, compiled three times on x86-64 (for AVX-512, for AVX2 and for any processor) and once
//! elsewhere, where the baseline has vectors and fused multiply-add. Rust never reorders float arithmetic, so
//! every copy of a loop, and its scalar tail, gives the same bits.

/// A set of instructions. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// What the compiler's target promises.
    Portable = 1,
    /// AVX2, FMA, F16C and the bit instructions that came with them.
    #[cfg(target_arch = "x86_64")]
    Avx2,
    /// AVX-512 F, BW, CD, DQ and VL.
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// The best that this processor has, or a lesser one that `TENSH_ISA` names.
    #[inline(always)]
    pub fn best() -> Isa {
        #[cfg(target_arch = "x86_64")]
        {
            static BEST: std::sync::LazyLock<Isa> = std::sync::LazyLock::new(detect);
            *BEST
        }
        #[cfg(not(target_arch = "x86_64"))]
        Isa::Portable
    }

    /// Whether loops over groups pay for their build time. Baseline x86-64 lacks too many operations.
    #[inline(always)]
    pub fn has_vectors(self) -> bool {
        self != Isa::Portable || !cfg!(target_arch = "x86_64")
    }
}

#[cfg(target_arch = "x86_64")]
fn detect() -> Isa {
    use std::arch::is_x86_feature_detected as has;
    let avx2 = has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2") && has!("popcnt");
    let avx512 =
        has!("avx512f") && has!("avx512bw") && has!("avx512cd") && has!("avx512dq") && has!("avx512vl");
    let limit = std::env::var("TENSH_ISA").unwrap_or_default();
    if !avx2 || limit == "portable" {
        Isa::Portable
    } else if !avx512 || limit == "avx2" {
        Isa::Avx2
    } else {
        Isa::Avx512
    }
}

/// Whether [`Isa::Avx2`] may be used.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn has_avx2() -> bool {
    Isa::best() >= Isa::Avx2
}

/// Runs `body` compiled for the widest vectors at hand. It, and all that it calls, must be `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    with_isa(
        #[inline(always)]
        |_| body(),
    )
}

/// [`vectorized`] for a body that also uses intrinsics. Its argument is a constant in each compiled copy.
#[inline(always)]
pub fn with_isa<R>(body: impl FnOnce(Isa) -> R) -> R {
    // Unoptimised copies would cost build time and gain nothing.
    #[cfg(any(debug_assertions, not(target_arch = "x86_64")))]
    return body(Isa::best());

    #[cfg(all(not(debug_assertions), target_arch = "x86_64"))]
    {
        // With `inline`, each copy is compiled beside its caller, and not all of them in one unit on one core.
        #[inline]
        #[target_feature(
            enable = "avx2,fma,f16c,bmi1,bmi2,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl"
        )]
        fn avx512<R>(body: impl FnOnce(Isa) -> R) -> R {
            body(Isa::Avx512)
        }
        #[inline]
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,popcnt")]
        fn avx2<R>(body: impl FnOnce(Isa) -> R) -> R {
            body(Isa::Avx2)
        }
        #[cold]
        #[inline(never)]
        fn portable<R>(body: impl FnOnce(Isa) -> R) -> R {
            body(Isa::Portable)
        }
        // SAFETY: the processor has the features.
        unsafe {
            match Isa::best() {
                Isa::Avx512 => avx512(body),
                Isa::Avx2 => avx2(body),
                Isa::Portable => portable(body),
            }
        }
    }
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
