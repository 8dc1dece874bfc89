//! Storing gradients in `grad`, all or none.

use crate::base::{Code, Error, Result, Site};
use crate::layout::{Layout, MemoryFormat};
use crate::plan::{MapOp, Strided, check_same_device};
use crate::tensor::Tensor;

/// What storing a gradient takes, worked out before any is stored.
enum Deposit {
    Set(Tensor, Tensor),
    AddTo(Tensor, Strided),
}

impl Deposit {
    fn for_leaf(leaf: Tensor, grad: Strided) -> Result<Deposit> {
        let own = leaf.snapshot()?;
        if own.sizes() != grad.sizes() {
            return Err(reshaped_error(own.sizes(), grad.sizes()));
        }
        let grad = grad.converted(own.dtype, own.device())?;
        if let Some(existing) = leaf.grad() {
            let data = existing.snapshot()?;
            data.check_bounds()?;
            data.check_no_internal_overlap().map_err(|error| existing.blame_overlap(error))?;
            check_same_device([&data, &grad])?;
            if data.sizes() != grad.sizes() {
                return Err(reshaped_error(data.sizes(), grad.sizes()));
            }
            let apart =
                if grad.storage.is_only_handle() { grad } else { grad.duplicate(MemoryFormat::Preserve)? };
            return Ok(Deposit::AddTo(existing, apart));
        }
        // As in PyTorch, a gradient has its leaf's strides if those are dense.
        let layout =
            if own.layout.is_dense() { own.layout.preserved() } else { Layout::contiguous(own.sizes()) };
        let same_strides = (0..layout.ndim())
            .all(|dim| layout.sizes[dim] == 1 || layout.strides[dim] == grad.layout.strides[dim]);
        let fits =
            same_strides && grad.storage.is_only_handle() && grad.storage.nbytes() == grad.byte_range().len();
        let grad = if fits {
            Strided { layout, made: Site::current(), ..grad }
        } else {
            grad.copied(layout, own.dtype, own.device())?
        };
        Ok(Deposit::Set(leaf, Tensor::new(grad)))
    }

    fn for_retainer(tensor: Tensor, grad: Strided) -> Result<Deposit> {
        let own = tensor.snapshot()?;
        let total = grad.copied(Layout::contiguous(grad.sizes()), own.dtype, own.device())?;
        if let Some(existing) = tensor.grad() {
            let existing = existing.snapshot()?;
            if existing.sizes() != total.sizes() {
                return Err(reshaped_error(existing.sizes(), total.sizes()));
            }
            total.update(MapOp::Add, &existing)?;
        }
        Ok(Deposit::Set(tensor, Tensor::new(total)))
    }

    fn make(self) -> Result<()> {
        match self {
            Deposit::Set(tensor, grad) => {
                tensor.store_grad(Some(grad));
                Ok(())
            }
            Deposit::AddTo(existing, grad) => {
                let data = existing.snapshot()?;
                existing.write(&data, || data.update(MapOp::Add, &grad))
            }
        }
    }
}

pub(super) fn deposit(
    retained: Vec<(Tensor, Strided)>,
    leaves: impl Iterator<Item = (Tensor, Strided)>,
) -> Result<()> {
    // Two threads that both found no gradient would each set their own.
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let kept = retained.into_iter().map(|(tensor, grad)| Deposit::for_retainer(tensor, grad));
    let deposits: Vec<Deposit> =
        kept.chain(leaves.map(|(leaf, grad)| Deposit::for_leaf(leaf, grad))).collect::<Result<_>>()?;
    deposits.into_iter().try_for_each(Deposit::make)
}

pub(super) fn reshaped_error(recorded: &[i64], found: &[i64]) -> Error {
    Error::new(Code::Autograd, format!("a gradient of shape {found:?} reached a tensor of shape {recorded:?}"))
        .with_hint("a tensor in the graph was given another shape behind autograd's back, through `.data`, `set_` or under `no_grad`")
}
