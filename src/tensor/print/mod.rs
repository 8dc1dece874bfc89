//! Tensors and storages as text, laid out as PyTorch prints them.
//!
//! Only the elements shown are read, and printing never fails: a tensor that cannot be read says why.

mod grid;
mod number;

use std::fmt;

use super::Tensor;
use crate::base::{Code, DType, Device, Result, Site};
use crate::layout::Layout;
use crate::memory::Storage;
use crate::plan::Strided;
use grid::Grid;

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const OPENING: &str = "tensor(";
        let Ok(data) = self.snapshot() else { return f.write_str("tensor(undefined)") };
        let (mut text, mut suffixes) = (String::from(OPENING), Vec::from_iter(device_suffix(data.device())));
        let values_shown = write_elements(&data, &mut text);
        if !values_shown && data.sizes() != [0] {
            let sizes: Vec<String> = data.sizes().iter().map(i64::to_string).collect();
            suffixes.push(format!("size=({}{})", sizes.join(", "), if sizes.len() == 1 { "," } else { "" }));
        }
        if data.dtype != DType::F32 && !(values_shown && matches!(data.dtype, DType::I64 | DType::Bool)) {
            suffixes.push(format!("dtype={}", data.dtype));
        }
        match self.grad_fn().unwrap_or(Some("Invalid")) {
            Some(name) => suffixes.push(format!("grad_fn=<{name}>")),
            None if self.requires_grad() => suffixes.push("requires_grad=True".into()),
            None => {}
        }
        grid::close(&mut text, OPENING.len(), &suffixes);
        f.write_str(&text)
    }
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const OPENING: &str = "storage(";
        if !self.is_valid() {
            return f.write_str("storage(null)");
        }
        let (mut text, nbytes) = (String::from(OPENING), self.nbytes());
        let layout = Layout::contiguous(&[nbytes as i64]);
        write_elements(
            &Strided { storage: self.borrow(), dtype: DType::U8, layout, made: Site::current() },
            &mut text,
        );
        let suffixes: Vec<_> =
            [format!("nbytes={nbytes}")].into_iter().chain(device_suffix(self.device())).collect();
        grid::close(&mut text, OPENING.len(), &suffixes);
        f.write_str(&text)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn device_suffix(device: Device) -> Option<String> {
    device.is_cuda().then(|| format!("device='{device}'"))
}

/// Appends the elements, or what stands in their place. True if there were any to show.
fn write_elements(data: &Strided, text: &mut String) -> bool {
    if data.numel() == 0 {
        text.push_str("[]");
        return false;
    }
    let grid = Grid::new(data.sizes());
    let cells = read(data, &grid);
    match &cells {
        Ok((cells, width)) => grid.write(text, cells, *width),
        Err(error) if error.code() == Code::StorageBounds => {
            let (needed, present) = (data.byte_range().end, data.storage.nbytes());
            text.push_str(&format!("<reaches past its storage: needs {needed} bytes, has {present}>"));
        }
        Err(error) => text.push_str(&format!("<unreadable: {error}>")),
    }
    cells.is_ok()
}

fn read(data: &Strided, grid: &Grid) -> Result<(Vec<String>, usize)> {
    data.check_bounds()?;
    let mut shown = data.with(grid.select(&data.layout));
    // A scalar cannot hold every uint64, but it can hold the same bits as an int64.
    if shown.dtype == DType::U64 {
        shown.dtype = DType::I64;
    }
    Ok(number::cells(&shown.scalars()?, data.dtype))
}
