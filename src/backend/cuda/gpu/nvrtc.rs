//! NVRTC, which compiles CUDA C at run time.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use super::discovery::{Loaded, Wanted, check_major, find};
use crate::base::{Result, fail};

const WANTED: Wanted = Wanted {
    title: "NVRTC",
    files: match cfg!(windows) {
        true => &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
        false => &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"],
    },
    package: "cuda-nvrtc",
    needed_for: "compiles tensh's CUDA kernels",
};

/// Products are not fused with sums unless a kernel asks, so that results round as they do on the CPU.
pub(super) const OPTIONS: [&str; 4] =
    ["--std=c++17", "-default-device", "--fmad=false", "--disable-warnings"];

type Program = *mut c_void;
type Strings = *const *const c_char;

/// The pair of calls that fetches one of a program's products.
#[derive(Clone, Copy)]
struct Getter {
    size: unsafe extern "C" fn(Program, *mut usize) -> c_int,
    bytes: unsafe extern "C" fn(Program, *mut u8) -> c_int,
}

impl Getter {
    unsafe fn fetch(self, program: Program) -> Option<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the caller passes a live program, and the buffer has the size that NVRTC asked for.
        unsafe {
            ((self.size)(program, &mut size) == 0 && size > 0).then_some(())?;
            let mut bytes = vec![0; size];
            ((self.bytes)(program, bytes.as_mut_ptr()) == 0).then_some(bytes)
        }
    }
}

/// What to compile to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// Machine code. Any driver of the same major version loads it, while PTX needs one as new as NVRTC.
    Cubin,
    /// PTX, which the driver finishes compiling. It serves GPUs that are newer than NVRTC.
    Ptx,
}

pub(super) struct Nvrtc {
    pub description: String,
    architectures: Vec<u32>,
    create:
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: Getter,
    ptx: Getter,
    cubin: Getter,
}

impl Nvrtc {
    pub fn find(newest: u32) -> Result<Nvrtc> {
        // SAFETY: the types are those in nvrtc.h.
        find(&WANTED, newest, |library| unsafe { Self::bind(&library, newest) })
    }

    unsafe fn bind(library: &Loaded, newest: u32) -> Result<Nvrtc, String> {
        type Query = unsafe extern "C" fn(*mut u32) -> c_int;
        // SAFETY: the caller's promise; the list of architectures has the length that NVRTC gave.
        unsafe {
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.function::<unsafe extern "C" fn(*mut u32, *mut u32) -> c_int>("nvrtcVersion")?(
                &mut major, &mut minor,
            );
            check_major(major, newest)?;
            library.load_companion(&match cfg!(windows) {
                true => format!("nvrtc-builtins64_{major}{minor}.dll"),
                false => format!("libnvrtc-builtins.so.{major}.{minor}"),
            });
            library.function::<Query>("nvrtcGetNumSupportedArchs")?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.function::<Query>("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            let getter = |name: &str| -> Result<Getter, String> {
                Ok(Getter { size: library.function(&format!("{name}Size"))?, bytes: library.function(name)? })
            };
            Ok(Nvrtc {
                description: format!("{major}.{minor} ({})", library.path.display()),
                architectures,
                create: library.function("nvrtcCreateProgram")?,
                compile: library.function("nvrtcCompileProgram")?,
                destroy: library.function("nvrtcDestroyProgram")?,
                log: getter("nvrtcGetProgramLog")?,
                ptx: getter("nvrtcGetPTX")?,
                cubin: getter("nvrtcGetCUBIN")?,
            })
        }
    }

    /// The forms that it can make for a GPU, the best first.
    pub fn forms(&self, architecture: u32) -> &'static [Form] {
        if self.architectures.contains(&architecture) { &[Form::Cubin, Form::Ptx] } else { &[Form::Ptx] }
    }

    /// An image for `cuModuleLoadData`. PTX ends in a zero byte, as that call needs.
    pub fn compile(&self, source: &str, architecture: u32, form: Form) -> Result<Vec<u8>> {
        let Some(target) = self.architectures.iter().filter(|&&known| known <= architecture).max() else {
            fail!(Device, "NVRTC {} cannot compile for a GPU as old as sm_{architecture}", self.description;
                "CUDA 12 goes back to sm_50, and CUDA 13 to sm_75");
        };
        let (prefix, getter) = if form == Form::Cubin { ("sm", self.cubin) } else { ("compute", self.ptx) };
        let target = format!("--gpu-architecture={prefix}_{target}");
        let text = |text: &str| CString::new(text).unwrap_or_default();
        let (source, options): (_, Vec<_>) =
            (text(source), OPTIONS.into_iter().chain([&*target]).map(text).collect());
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, and the program is used only between its creation and destruction.
        let (image, log) = unsafe {
            if (self.create)(&mut program, source.as_ptr(), c"tensh.cu".as_ptr(), 0, null(), null()) != 0 {
                fail!(Device, "NVRTC {} could not begin a compilation", self.description);
            }
            let compiled = (self.compile)(program, options.len() as c_int, options.as_ptr()) == 0;
            let products = (compiled.then(|| getter.fetch(program)).flatten(), self.log.fetch(program));
            (self.destroy)(&mut program);
            products
        };
        let Some(image) = image else {
            let log = String::from_utf8_lossy(&log.unwrap_or_default()).into_owned();
            fail!(Device, "NVRTC {} could not compile a kernel: {}", self.description, log.trim_end_matches(['\0', '\n']);
                "libnvrtc-builtins of the same version must lie beside it; TENSH_CUDA_PATH chooses another folder");
        };
        Ok(image)
    }
}
