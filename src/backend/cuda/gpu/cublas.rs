//! cuBLAS, for products of floats.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUstream;

use super::super::memory::exhausted;
use super::discovery::{Loaded, Wanted, check_major, find};
use super::driver::Queue;
use crate::base::{DType, Result, fail};

const WANTED: Wanted = Wanted {
    title: "cuBLAS",
    files: match cfg!(windows) {
        true => &["cublas64_13.dll", "cublas64_12.dll"],
        false => &["libcublas.so", "libcublas.so.13", "libcublas.so.12"],
    },
    package: "cublas",
    needed_for: "multiplies matrices on CUDA",
};

/// More than its code and workspace take.
const ROOM_TO_START: usize = 512 << 20;

// From cublas_api.h and library_types.h.
const STATUS_ALLOC_FAILED: c_int = 3;
const DISALLOW_REDUCED_PRECISION_REDUCTION: c_int = 16;
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const GEMM_DEFAULT: c_int = -1;

fn data_type(dtype: DType) -> c_int {
    match dtype {
        DType::F32 => 0,
        DType::F64 => 1,
        DType::F16 => 2,
        _ => 14,
    }
}

type RawHandle = *mut c_void;

#[rustfmt::skip]
type GemmStridedBatchedEx = unsafe extern "C" fn(
    RawHandle, c_int, c_int, c_int, c_int, c_int,
    *const c_void, // alpha
    usize, c_int, c_int, i64, // A: address, type, leading dimension, batch stride
    usize, c_int, c_int, i64, // B
    *const c_void, // beta
    usize, c_int, c_int, i64, // C
    c_int, c_int, c_int, // batches, compute type, algorithm
) -> c_int;

pub(super) struct Cublas {
    pub description: String,
    create: unsafe extern "C" fn(*mut RawHandle) -> c_int,
    set_stream: unsafe extern "C" fn(RawHandle, CUstream) -> c_int,
    set_math_mode: unsafe extern "C" fn(RawHandle, c_int) -> c_int,
    gemm: GemmStridedBatchedEx,
}

impl Cublas {
    pub fn find(newest: u32) -> Result<Cublas> {
        // SAFETY: the types are those in cublas_api.h.
        find(&WANTED, newest, |library| unsafe { Self::bind(&library, newest) })
    }

    unsafe fn bind(library: &Loaded, newest: u32) -> Result<Cublas, String> {
        type GetVersion = unsafe extern "C" fn(RawHandle, *mut u32) -> c_int;
        // SAFETY: the caller's promise; the version can be asked for without a handle.
        unsafe {
            let mut version = 0;
            if library.function::<GetVersion>("cublasGetVersion_v2")?(null_mut(), &mut version) != 0 {
                return Err("it does not tell its version".into());
            }
            check_major(version / 10000, newest)?;
            Ok(Cublas {
                description: format!(
                    "{}.{} ({})",
                    version / 10000,
                    version / 100 % 100,
                    library.path.display()
                ),
                create: library.function("cublasCreate_v2")?,
                set_stream: library.function("cublasSetStream_v2")?,
                set_math_mode: library.function("cublasSetMathMode")?,
                gemm: library.function("cublasGemmStridedBatchedEx")?,
            })
        }
    }

    /// A handle that queues on this stream and sums in at least `f32`, without TF32.
    pub fn handle(&'static self, queue: Queue) -> Result<Handle> {
        let _current = queue.enter()?;
        let mut raw = null_mut();
        // SAFETY: the context is current, and the handle is used only if it was created.
        unsafe {
            let status = (self.create)(&mut raw);
            // Starting up can report a lack of device memory as "not initialised".
            if status != 0 && queue.memory_info()?.0 < ROOM_TO_START {
                return Err(exhausted().with_hint("cuBLAS needs some free device memory to start"));
            }
            check(status)?;
            check((self.set_stream)(raw, queue.stream))?;
            check((self.set_math_mode)(raw, DISALLOW_REDUCED_PRECISION_REDUCTION))?;
        }
        Ok(Handle { library: self, queue, raw })
    }
}

fn check(status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        STATUS_ALLOC_FAILED => Err(exhausted()),
        _ => fail!(Device, "cuBLAS failed with status {status}"; "`tensh doctor` checks the installation"),
    }
}

/// A batch of column-major matrices. Distances are in elements.
#[derive(Clone, Copy)]
pub(super) struct Matrix {
    pub address: usize,
    pub transposed: bool,
    pub leading: c_int,
    pub batch_stride: i64,
}

/// `c = a @ b` or `c += a @ b`, where `a` is `m` by `k` and `b` is `k` by `n`.
pub(super) struct Gemm {
    pub dtype: DType,
    pub m: c_int,
    pub n: c_int,
    pub k: c_int,
    pub batches: c_int,
    pub accumulate: bool,
}

pub(super) struct Handle {
    library: &'static Cublas,
    queue: Queue,
    raw: RawHandle,
}

// SAFETY: any thread may use a handle, and `&mut self` lets only one at a time.
unsafe impl Send for Handle {}

impl Handle {
    /// # Safety
    ///
    /// The matrices lie on this handle's device, and `c` shares no byte with the others.
    pub unsafe fn multiply(&mut self, gemm: &Gemm, [c, a, b]: [Matrix; 3]) -> Result<()> {
        let (singles, doubles) = ([0f32, 1.0], [0f64, 1.0]);
        let number = |one: bool| match gemm.dtype {
            DType::F64 => (&raw const doubles[usize::from(one)]).cast(),
            _ => (&raw const singles[usize::from(one)]).cast(),
        };
        let (element, compute) =
            (data_type(gemm.dtype), if gemm.dtype == DType::F64 { COMPUTE_64F } else { COMPUTE_32F });
        let _current = self.queue.enter()?;
        #[rustfmt::skip]
        // SAFETY: the caller's promise; cuBLAS reads alpha and beta before it returns.
        let status = unsafe {
            (self.library.gemm)(
                self.raw, a.transposed.into(), b.transposed.into(), gemm.m, gemm.n, gemm.k,
                number(true),
                a.address, element, a.leading, a.batch_stride,
                b.address, element, b.leading, b.batch_stride,
                number(gemm.accumulate),
                c.address, element, c.leading, c.batch_stride,
                gemm.batches, compute, GEMM_DEFAULT,
            )
        };
        check(status)
    }
}
