//! Where bytes live.

use std::fmt;

/// The host, or one CUDA device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Device {
    /// Host memory, pinned or not.
    #[default]
    Cpu,
    /// The CUDA device with this index.
    Cuda(u8),
}

impl Device {
    /// Whether this is a CUDA device.
    pub fn is_cuda(self) -> bool {
        self != Device::Cpu
    }

    /// `"cpu"` or `"cuda"`.
    pub fn type_name(self) -> &'static str {
        if self.is_cuda() { "cuda" } else { "cpu" }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Device::Cpu => f.pad("cpu"),
            Device::Cuda(index) => f.pad(&format!("cuda:{index}")),
        }
    }
}
