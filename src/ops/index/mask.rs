//! Functions that follow a mask's true elements in row-major order.

use super::put::Advanced;
use super::{Put, check_same_dtype, table_of};
use crate::base::{DType, Result, fail};
use crate::layout::{Layout, MemoryFormat, broadcast_shapes};
use crate::plan::{Strided, check_same_device};
use crate::tensor::Tensor;

fn mask_of(function: &str, mask: &Tensor) -> Result<Strided> {
    let mask = mask.snapshot()?;
    if mask.dtype != DType::Bool {
        fail!(DType, "`{function}` needs a bool mask, not {}", mask.dtype; "compare first, as in `mask != 0`");
    }
    Ok(mask)
}

fn scatter_put<'a>(data: &Strided, mask: &'a Tensor, source: &'a Tensor) -> Result<Put<'a>> {
    let (chosen, values) = (mask_of("masked_scatter", mask)?.expanded(data.sizes())?, source.snapshot()?);
    check_same_dtype("masked_scatter", data.dtype, values.dtype)?;
    check_same_device([data, &chosen, &values])?;
    let pick = Advanced::new(&table_of(data), &[Some(table_of(&chosen))])?.pick;
    let (used, count, sizes) = (pick.shape[0], values.numel(), values.layout.sizes.clone());
    if count < used {
        fail!(Shape, "the mask chooses {used} elements, but the source has only {count}");
    }
    let flat = values.reshaped(&[count])?;
    let to_source = Box::new(move |grad: Tensor| grad.pad(&[0, count - used], 0)?.reshape(&sizes));
    Ok(Put {
        to_source,
        ..Put::new(
            "MaskedScatterBackward0",
            pick,
            vec![mask],
            Some(source),
            flat.with(flat.layout.narrowed(0, 0, used)),
        )
    })
}

impl Tensor {
    /// The elements at which `mask` is true, as a vector. The two broadcast.
    pub fn masked_select(&self, mask: &Tensor) -> Result<Tensor> {
        self.selected_by(mask, "MaskedSelectBackward0", true)
    }

    pub(super) fn selected_by(&self, mask: &Tensor, name: &'static str, saves_input: bool) -> Result<Tensor> {
        let (data, chosen) = (self.snapshot()?, mask_of("masked_select", mask)?);
        let (sizes, device) =
            (broadcast_shapes(data.sizes(), chosen.sizes())?, check_same_device([&data, &chosen])?);
        data.check_bounds()?;
        let out = Strided::zeros_of(&[chosen.expanded(&sizes)?.count_true()?], data.dtype, device)?;
        out.compact(&sizes, &chosen, &data)?;
        Tensor::computed(out, name, &[self], |tape| {
            let mask = tape.save(mask)?;
            saves_input.then(|| tape.save(self)).transpose()?;
            Ok(move |grad: &Tensor, _| {
                Tensor::zeros(&sizes, (grad.dtype(), grad.device()))?.masked_scatter_(&mask, grad).cloned()
            })
        })
    }

    /// A copy with the first elements of `source` stored, in order, where `mask` is true.
    pub fn masked_scatter(&self, mask: &Tensor, source: &Tensor) -> Result<Tensor> {
        let data = self.snapshot()?;
        let data = data.expanded(&broadcast_shapes(data.sizes(), mask.snapshot()?.sizes())?)?;
        scatter_put(&data, mask, source)?.into_copy(self, &data, MemoryFormat::Contiguous)
    }

    /// The same, in place.
    pub fn masked_scatter_(&self, mask: &Tensor, source: &Tensor) -> Result<&Tensor> {
        self.put_in_place(|data| scatter_put(data, mask, source))
    }

    /// The index of each element that is not zero, one to a row.
    pub fn nonzero(&self) -> Result<Tensor> {
        let coordinates = self.snapshot()?.true_coordinates()?;
        Ok(Tensor::new(coordinates.with(Layout::from_axes(coordinates.layout.axes().rev(), 0))))
    }

    /// The same indices as one vector for each dimension, ready for a subscript.
    pub fn nonzero_by_dim(&self) -> Result<Vec<Tensor>> {
        Tensor::new(table_of(&self.snapshot()?)).nonzero()?.unbind(1)
    }
}
