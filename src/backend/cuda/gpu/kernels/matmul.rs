//! Matrix products: cuBLAS for floats, and a fold for integers, dot products and what cuBLAS cannot do.

use std::ffi::c_int;

use super::super::cublas::{Gemm, Matrix};
use super::super::device::{Gpu, Scratch};
use super::fold::Fold;
use super::launch::Slot;
use super::map;
use super::nest::{Dim, Nest, dims_of};
use crate::backend::kernel::Matmul;
use crate::base::{DType, Result};

/// Below this many multiplications, one more call of cuBLAS costs more than a plain kernel loses.
const WORTH_A_CALL: usize = 1 << 20;

/// Some versions of cuBLAS fail on more than 65,535 matrices in a call. A round number keeps the next call aligned.
const MOST_BATCHES: usize = 63 << 10;

pub(super) unsafe fn matmul(gpu: &Gpu, matmul: &Matmul) -> Result<()> {
    let &Matmul { m, k, n, steps, accumulate, .. } = matmul;
    let (operands, dtype) = (&matmul.batch.operands, matmul.batch.operands[0].dtype);
    // One call covers one batch dimension, so the largest comes first.
    let mut batch = Nest::of(matmul.batch);
    batch.dims.sort_by_key(|dim| std::cmp::Reverse(dim.size));
    let (batches, calls) = (batch.inner().size, batch.elements() / batch.inner().size);
    let worth_it = m * n > 1 && (calls == 1 || (m * n * batches).saturating_mul(k) >= WORTH_A_CALL);
    let supported = dtype.is_float() && (dtype != DType::BF16 || gpu.properties.architecture >= 80);
    let sizes = [m, k, n, steps[0][0] as usize / dtype.size()].map(c_int::try_from);
    let (true, [Ok(rows), Ok(depth), Ok(columns), Ok(_)]) = (supported && worth_it, sizes) else {
        // SAFETY: the caller's promise.
        return unsafe { as_fold(gpu, matmul) };
    };

    let shapes = [[m, n], [m, k], [k, n]];
    let (mut addresses, mut forms, mut copies) =
        ([0, 1, 2].map(|k| operands[k].address), [(false, 0); 3], Vec::new());
    for operand in 0..3 {
        let shape = shapes[operand];
        forms[operand] = match form(shape, steps[operand], dtype) {
            Some(form) => form,
            None => {
                // SAFETY: the caller's promise. The output's rows are contiguous, so this is an input.
                let copy = unsafe {
                    packed(gpu, addresses[operand], dtype, shape, steps[operand], &mut batch, operand)
                }?;
                addresses[operand] = copy.address;
                copies.push(copy);
                (false, shape[1] as c_int)
            }
        };
    }
    let firsts = (0..batches).step_by(MOST_BATCHES);
    for (call, first) in (0..calls).flat_map(|call| firsts.clone().map(move |first| (call, first))) {
        let count = (batches - first).min(MOST_BATCHES) as c_int;
        // cuBLAS reads a row-major matrix as its transpose, so it is asked for `b.T @ a.T`.
        let gemm = Gemm { dtype, m: columns, n: rows, k: depth, batches: count, accumulate };
        let at = batch.addresses(addresses, call * batches + first);
        let matrix = |operand: usize| {
            let ((transposed, leading), stride) = (forms[operand], batch.inner().strides[operand]);
            Matrix { address: at[operand], transposed, leading, batch_stride: stride / dtype.size() as i64 }
        };
        // SAFETY: the caller's promise.
        unsafe { gpu.multiply(&gemm, [0, 2, 1].map(matrix)) }?;
    }
    Ok(())
}

/// Whether a matrix is column-major, and its leading dimension; `None` if it is neither that nor row-major.
fn form(
    [rows, columns]: [usize; 2],
    [row_step, column_step]: [i64; 2],
    dtype: DType,
) -> Option<(bool, c_int)> {
    let size = dtype.size() as i64;
    let leading = |runs: usize, between: i64, length: usize, within: i64| {
        let leading = if runs == 1 { length as i64 } else { between / size };
        ((length == 1 || within == size) && leading >= length as i64)
            .then(|| c_int::try_from(leading).ok())?
    };
    let row_major = leading(rows, row_step, columns, column_step).map(|leading| (false, leading));
    row_major.or_else(|| leading(columns, column_step, rows, row_step).map(|leading| (true, leading)))
}

/// A row-major copy of an operand, whose strides in `batch` become those of the copy. Repeats are copied once.
unsafe fn packed<'a>(
    gpu: &'a Gpu,
    address: usize,
    dtype: DType,
    [rows, columns]: [usize; 2],
    [row_step, column_step]: [i64; 2],
    batch: &mut Nest,
    operand: usize,
) -> Result<Scratch<'a>> {
    let (mut dims, mut bytes) = (Vec::new(), dtype.size() as i64);
    let mut append = |size: usize, stride: i64| {
        let packed = bytes;
        dims.push(Dim::new(size, [packed, stride]));
        bytes = bytes.saturating_mul(size as i64);
        packed
    };
    append(columns, column_step);
    append(rows, row_step);
    for dim in batch.dims.iter_mut().filter(|dim| dim.strides[operand] != 0) {
        dim.strides[operand] = append(dim.size, dim.strides[operand]);
    }
    let copy = gpu.scratch(bytes as usize)?;
    // SAFETY: the caller's promise, and the copy has room for every element.
    unsafe { map::copy(gpu, copy.address, dtype, Slot::Memory(address, dtype), dims.into_iter().collect()) }?;
    Ok(copy)
}

unsafe fn as_fold(gpu: &Gpu, matmul: &Matmul) -> Result<()> {
    let ([out, a, b], operands) = (matmul.steps, &matmul.batch.operands);
    let cells = [Dim::new(matmul.n, [out[1], 0, b[1]]), Dim::new(matmul.m, [out[0], a[0], 0])];
    let lines = cells.into_iter().chain(dims_of(matmul.batch)).collect();
    let line = Nest::from_iter([Dim::new(matmul.k, [0, a[1], b[0]])]);
    let mut fold = Fold::new("Dot", operands[0].dtype, operands.iter().map(Slot::of), lines, line);
    fold.flag = matmul.accumulate;
    // SAFETY: the caller's promise.
    unsafe { fold.run(gpu) }
}
