//! What scripts cannot reach, on a GPU if there is one and emulated otherwise.

use super::*;
use crate::backend::kernel::{Compact, Locate, Loop, Operand, Ramp};
use crate::base::{DType, Device, Scalar};

/// A runtime of its own, which leaves the process's choice to other tests.
fn private_runtime() -> &'static dyn Runtime {
    #[cfg(feature = "cuda")]
    if let Ok(gpus) = gpu::Gpus::start() {
        return Box::leak(Box::new(gpus));
    }
    Box::leak(Box::new(emulated::Emulated::new()))
}

fn ramp(address: usize, dtype: DType, count: usize, start: i64) -> Kernel<'static> {
    Kernel::Ramp(Ramp { address, dtype, count, start: Scalar::Int(start), step: Scalar::Int(1) })
}

unsafe fn read<const N: usize>(runtime: &dyn Runtime, device: u8, address: usize) -> [i64; N] {
    let (mut values, from) = ([0; N], Place { device: Device::Cuda(device), address });
    // SAFETY: the caller passes the address of `N` values.
    unsafe { runtime.copy(Place::host(values.as_mut_ptr()), from, 8 * N, false) }.unwrap();
    values
}

#[test]
fn any_thread_may_use_any_device() {
    let runtime = private_runtime();
    let allocators: Vec<_> =
        (0..runtime.device_count().min(2)).map(|device| runtime.allocator(device).unwrap()).collect();
    let work = |thread: i64| {
        for round in 0..20 {
            let device = ((thread + round) % allocators.len() as i64) as u8;
            let (allocator, start) = (&allocators[usize::from(device)], 1000 * thread + round);
            let mut block = allocator.allocate(if round % 4 == 0 { 2 << 20 } else { 800 }).unwrap();
            // SAFETY: the block is this thread's alone, and holds the 100 values.
            unsafe {
                runtime.run(device, &ramp(block.address, DType::I64, 100, start)).unwrap();
                assert_eq!(allocator.remap(&mut block, 20 << 20).unwrap(), round % 4 == 0);
                assert_eq!(read(runtime, device, block.address + 8 * 98), [start + 98, start + 99]);
                allocator.free(block);
            }
            if round % 3 == 0 {
                allocator.empty_cache();
            }
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|thread| drop(scope.spawn(move || work(thread)))));
    allocators.iter().for_each(|allocator| allocator.empty_cache());
    assert!(allocators.iter().all(|allocator| allocator.cached() == 0));
}

/// Another thread can change indices after they were checked.
#[test]
fn a_bad_index_that_was_trusted_is_reported_or_harmless() {
    let runtime = private_runtime();
    let block = runtime.allocator(0).unwrap().allocate(512).unwrap();
    let [offsets, indices] = [0, 256].map(|offset| block.address + offset);
    let operand = |address| Operand { address, dtype: DType::I64, strides: [8][..].into() };
    let nest = Loop { sizes: [4][..].into(), operands: [operand(offsets), operand(indices)] };
    let locate = Locate { nest: &nest, size: 3, stride: 4, wrap: false, accumulate: false, trusted: true };
    // SAFETY: the two runs are distinct parts of the block.
    unsafe {
        runtime.run(0, &ramp(indices, DType::I64, 4, 1)).unwrap();
        match runtime.run(0, &Kernel::Locate(locate)).unwrap() {
            Outcome::Done => assert_eq!(read(runtime, 0, offsets), [4, 8, 0, 0]),
            outcome => assert_eq!(outcome, Outcome::BadIndex(3)),
        }
    }
}

/// Another thread can change a mask between the count and the compaction.
#[test]
fn compaction_writes_exactly_its_count() {
    let runtime = private_runtime();
    let block = runtime.allocator(0).unwrap().allocate(1024).unwrap();
    let [mask, source, out] = [0, 256, 512].map(|offset| block.address + offset);
    let operand =
        |address, dtype: DType| Operand { address, dtype, strides: [dtype.size() as i64][..].into() };
    let nest =
        Loop { sizes: [4][..].into(), operands: [operand(mask, DType::Bool), operand(source, DType::I64)] };
    for (count, expected) in [(2, [10, 12, 72, 73, 74, 75]), (5, [10, 12, 13, 0, 0, 75])] {
        // SAFETY: the three runs are distinct parts of the block.
        unsafe {
            runtime.run(0, &ramp(mask, DType::U8, 4, 255)).unwrap();
            runtime.run(0, &ramp(source, DType::I64, 4, 10)).unwrap();
            runtime.run(0, &ramp(out, DType::I64, 6, 70)).unwrap();
            runtime.run(0, &Kernel::Compact(Compact { nest: &nest, out, step: 8, count })).unwrap();
            assert_eq!(read(runtime, 0, out), expected);
        }
    }
}
