//! Copies, on one device or between two.

use super::launch::{Role, with_addresses};
use super::{MapOp, Strided, map};
use crate::backend::{self, Place};
use crate::base::{Device, Result};
use crate::layout::{Layout, expands_to};

impl Strided {
    /// Copies `source` here, broadcasting and converting it.
    ///
    /// With `non_blocking`, a copy to or from pinned memory is only queued; whatever next touches that memory waits.
    #[inline]
    pub fn copy_from(&self, source: &Strided, non_blocking: bool) -> Result<()> {
        if self.device() == source.device() || !expands_to(source.sizes(), self.sizes()) {
            return map(MapOp::Copy, self.dtype, self, &[source.into()]);
        }
        self.copy_across_devices(source, non_blocking)
    }

    #[inline(never)]
    fn copy_across_devices(&self, source: &Strided, non_blocking: bool) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        if self.layout.is_dense() {
            let same_stride = |dim| {
                source.layout.broadcast_stride(dim, self.ndim())
                    == self.layout.broadcast_stride(dim, self.ndim())
            };
            if self.dtype == source.dtype && (0..self.ndim()).all(same_stride) {
                return self.move_bytes_from(source, non_blocking);
            }
            // Arranged on the host, an upload needs no kernel, and so works with the driver alone.
            // A copy that is only queued must leave all the arranging to the device.
            let arranges_first = match source.device() {
                Device::Cpu => !(non_blocking && source.storage.is_pinned()),
                Device::Cuda(_) => non_blocking,
            };
            if arranges_first && source.unexpanded().numel() == self.numel() {
                let arranged = source.copied(self.layout.preserved(), self.dtype, source.device())?;
                return self.move_bytes_from(&arranged, non_blocking);
            }
        }
        let mut packed = source.unexpanded();
        if !packed.layout.is_dense() {
            packed = packed.copied(packed.layout.preserved(), packed.dtype, packed.device())?;
        }
        let arrived =
            Strided::zeros(Layout { offset: 0, ..packed.layout.clone() }, packed.dtype, self.device())?;
        arrived.move_bytes_from(&packed, non_blocking)?;
        self.copy_from(&arrived, false)
    }

    /// Both are dense and equally long.
    fn move_bytes_from(&self, source: &Strided, non_blocking: bool) -> Result<()> {
        let len = self.byte_range().len();
        // The host's position among the parts, and the device that queues the copy.
        let queued = match (self.device(), source.device()) {
            (Device::Cuda(device), Device::Cpu) => Some((1, device)),
            (Device::Cpu, Device::Cuda(device)) => Some((0, device)),
            _ => None,
        }
        .filter(|_| non_blocking);
        let parts = [(self, Role::Overwrite), (source, Role::Read)];
        // SAFETY: the copy covers the whole of both ranges, which are locked.
        unsafe {
            with_addresses(&parts, None, queued.map(|(_, device)| device), |addresses, locks| {
                assert_eq!(len, source.byte_range().len());
                let queued = queued.filter(|&(host, _)| locks.of(host).is_pinned());
                if let Some((host, device)) = queued {
                    locks.of(host).set_in_flight(device);
                }
                let to = Place { device: self.device(), address: addresses[0] };
                backend::copy(
                    to,
                    Place { device: source.device(), address: addresses[1] },
                    len,
                    queued.is_some(),
                )
            })
        }
    }
}
