//! From indices to checked byte offsets.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{AREA, for_tiles};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::{Plane, transfer};
use crate::backend::cpu::pool::Stop;
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::walk::Nest;
use crate::backend::kernel::{Locate, Outcome};
use crate::base::{DType, Result};

impl Locate<'_> {
    /// The position that an index names, and whether it is out of range.
    #[inline(always)]
    fn resolver(&self) -> impl Fn(i64) -> (i64, bool) + use<> {
        let (size, from_end) = (self.size, if self.wrap { self.size } else { 0 });
        move |index| {
            let position = if index < 0 { index + from_end } else { index };
            (position, position as u64 >= size as u64)
        }
    }
}

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn locate(locate: &Locate) -> Result<Outcome> {
    let dtype = locate.nest.operands[1].dtype;
    let failed = AtomicBool::new(false);
    for_tiles::<2>(locate.nest, 16, Stop::OnInterrupt, |tiles| {
        let mut stages = [const { Buffer::<{ 8 * AREA }>::new() }; 2];
        for tile in tiles {
            let (rows, columns) = (tile.down.size, tile.across.size);
            let (out, indices) = (tile.plane(0, DType::I64), tile.plane(1, dtype));
            // SAFETY: the caller's promise, and a tile fits each stage.
            unsafe {
                let indices = indices.as_packed(DType::I64, rows, columns, stages[0].address());
                let offsets = match locate.accumulate || out.is_packed(rows, columns) {
                    true => out.as_packed(DType::I64, rows, columns, stages[1].address()),
                    false => stages[1].address(),
                };
                if !resolve(locate, offsets, indices, tile.count()) {
                    failed.store(true, Relaxed);
                }
                if offsets != out.address {
                    transfer(out, Plane::packed(offsets, DType::I64, columns), rows, columns);
                }
            }
        }
    })?;
    if !failed.into_inner() {
        return Ok(Outcome::Done);
    }
    let (nest, resolve) = (Nest::<2>::of(locate.nest), locate.resolver());
    // SAFETY: the caller's promise.
    let read = |[_, at]: [usize; 2]| unsafe {
        if dtype == DType::I32 { load::<i32>(at, 0).into() } else { load(at, 0) }
    };
    let first = nest.steps(0..nest.count()).map(read).find(|&index| resolve(index).1);
    Ok(first.map_or(Outcome::Done, Outcome::BadIndex))
}

/// Works on two distinct runs of `len` `int64`s, and says whether every index was in range.
unsafe fn resolve(locate: &Locate, offsets: usize, indices: usize, len: usize) -> bool {
    let (resolve, stride, accumulate) = (locate.resolver(), locate.stride, locate.accumulate);
    vectorized(
        #[inline(always)]
        move || {
            let mut failed = false;
            for at in 0..len {
                // SAFETY: the caller's promise.
                unsafe {
                    let (position, is_bad) = resolve(load(indices, at));
                    let before: i64 = if accumulate { load(offsets, at) } else { 0 };
                    store(offsets, at, before.wrapping_add(position.wrapping_mul(stride)));
                    failed |= is_bad;
                }
            }
            !failed
        },
    )
}
