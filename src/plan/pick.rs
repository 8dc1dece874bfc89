//! The index planner. Every function that reads or writes through index tensors is one [`Pick`].

use smallvec::{SmallVec, smallvec};

use super::launch::{Role, launch};
use super::nest::{LoopOf, Order};
use super::{Input, MapOp, Strided, check_computed, check_disjoint};
use crate::backend::kernel::{Compact, Indexed, Kernel, Locate, Outcome, Scatter};
use crate::base::{DType, Device, Dims, Result, Scalar, fail};
use crate::layout::{Layout, broadcast_shapes, expands_to};

/// A dimension of the table that is chosen by index.
#[derive(Clone)]
pub(crate) struct Axis {
    pub dim: usize,
    /// `int32` or `int64`; broadcasts to the pick's shape. A pick's indices are all with the table, or all on the host.
    pub index: Strided,
}

/// For each position of `shape`, one element of a table. Each of the table's dimensions either follows one
/// dimension of `shape` or is chosen by an index tensor.
#[derive(Clone)]
pub(crate) struct Pick {
    pub shape: Dims,
    /// For each dimension of `shape`, the table's dimension that follows it.
    pub follows: SmallVec<[Option<u8>; 8]>,
    pub axes: SmallVec<[Axis; 1]>,
    /// Whether negative indices count from the end.
    pub wrap: bool,
    /// Whether no element can be picked twice.
    pub unique: bool,
    /// Whether tensh made the indices or has checked them before, so that a device need not be waited for.
    pub trusted: bool,
}

impl Pick {
    /// The elements of a vector at the positions in `index`.
    pub fn flat(index: Strided) -> Pick {
        Pick {
            shape: index.layout.sizes.clone(),
            follows: smallvec![None; index.ndim()],
            axes: smallvec![Axis { dim: 0, index }],
            wrap: false,
            unique: false,
            trusted: false,
        }
    }

    /// The same, with indices that are known to be in range.
    pub fn trusted(self) -> Pick {
        Pick { trusted: true, ..self }
    }

    /// The table's strides along `shape`: 0 where an index decides.
    pub fn stepping(&self, table: &Layout) -> Layout {
        let mut strides = self.shape.clone();
        assert!(self.follows.len() == strides.len());
        for (slot, dim) in strides.iter_mut().zip(&self.follows) {
            let (length, stride) = dim.map_or((*slot, 0), |dim| table.axis(dim.into()));
            assert!(std::mem::replace(slot, stride) <= length, "the pick walks past the table");
        }
        Layout { sizes: self.shape.clone(), strides, offset: 0 }
    }

    fn indexed(&self, axis: &Axis, table: &Strided) -> Indexed {
        assert!(
            matches!(axis.index.dtype, DType::I32 | DType::I64)
                && !self.follows.contains(&Some(axis.dim as u8))
        );
        let (size, stride) = table.layout.axis(axis.dim);
        let stride = if size > 1 { stride.wrapping_mul(table.dtype.size() as i64) } else { 0 };
        Indexed { size, stride, wrap: self.wrap }
    }

    /// The only index tensor, if the CPU can follow it without storing offsets. Should that fail, nothing has
    /// changed, and the way through [`locate`](Self::locate) finds the error that comes first.
    fn direct(&self, table: &Strided) -> Option<(&Strided, Indexed)> {
        let [axis] = &*self.axes else { return None };
        assert!(expands_to(axis.index.sizes(), &self.shape) && self.follows.len() == self.shape.len());
        (!table.device().is_cuda() && !self.shape.contains(&0))
            .then(|| (&axis.index, self.indexed(axis, table)))
    }

    /// Checks every index, and turns them into byte offsets that no other thread can change, on the indices' device.
    fn locate(&self, table: &Strided) -> Result<Strided> {
        let indices: SmallVec<[Strided; 2]> = self.axes.iter().map(|axis| axis.index.unexpanded()).collect();
        let sizes =
            indices.iter().try_fold(Dims::new(), |sizes, index| broadcast_shapes(&sizes, index.sizes()))?;
        assert!(expands_to(&sizes, &self.shape) && self.follows.len() == self.shape.len());
        let offsets = Strided::zeros_of(&sizes, DType::I64, indices[0].device())?;
        for (nth, (axis, index)) in self.axes.iter().zip(&indices).enumerate().filter(|_| offsets.numel() > 0)
        {
            let Indexed { size, stride, wrap } = self.indexed(axis, table);
            let (nest, members) =
                (&mut LoopOf::new(), [(&offsets.layout, DType::I64), (&index.layout, index.dtype)]);
            let nest = nest.plan(&sizes, members, Order::RowMajor);
            let (accumulate, trusted) = (nth > 0, self.trusted && size > 0);
            let parts =
                [(&offsets, if accumulate { Role::Update } else { Role::Overwrite }), (index, Role::Read)];
            // SAFETY: the loop walks all of the offsets, which are dropped unread after a bad index.
            let outcome = unsafe {
                launch(parts, |addresses| {
                    Kernel::Locate(Locate {
                        nest: nest.at(addresses),
                        size,
                        stride,
                        wrap,
                        accumulate,
                        trusted,
                    })
                })
            }?;
            match outcome {
                Outcome::Done | Outcome::Refused => {}
                // As in PyTorch, indices that may count from the end are not checked if they pick nothing.
                Outcome::BadIndex(_) if wrap && self.shape.contains(&0) && size > 0 => {}
                Outcome::BadIndex(bad) if !wrap && table.numel() == 0 => {
                    fail!(strict Index, "index {bad} is out of range for dimension {} of the empty shape {:?}", axis.dim, table.sizes())
                }
                Outcome::BadIndex(bad) if size == 0 => {
                    fail!(Index, "index {bad} is out of range for dimension {}, which is empty", axis.dim)
                }
                Outcome::BadIndex(bad) => {
                    fail!(Index, "index {bad} is out of range for dimension {} of size {size}", axis.dim;
                    "here it must be from {} to {}", if wrap { -size } else { 0 }, size - 1)
                }
            }
        }
        Ok(offsets)
    }

    /// The picked elements, in a new storage with `layout`.
    pub fn gather(&self, table: &Strided, layout: Layout) -> Result<Strided> {
        assert!(layout.sizes == self.shape);
        if let Some((index, indexed)) = self.direct(table)
            && let Ok(out) = Strided::zeros(layout.clone(), table.dtype, table.device())
            && let Ok(Outcome::Done) = self.gather_into(&out, table, index, Some(indexed))
        {
            return Ok(out);
        }
        let offsets = self.locate(table)?.converted(DType::I64, table.device())?;
        let out = Strided::zeros(layout, table.dtype, table.device())?;
        if out.numel() > 0 {
            self.gather_into(&out, table, &offsets, None)?;
        }
        Ok(out)
    }

    /// `index` holds offsets, unless `indexed` says what it chooses from. After a refusal, `out` must not be read.
    fn gather_into(
        &self,
        out: &Strided,
        table: &Strided,
        index: &Strided,
        indexed: Option<Indexed>,
    ) -> Result<Outcome> {
        let (nest, stepping) = (&mut LoopOf::new(), self.stepping(&table.layout));
        let members = [(&out.layout, out.dtype), (&stepping, out.dtype), (&index.layout, index.dtype)];
        let nest = nest.plan(&self.shape, members, Order::StridesOf(0));
        // SAFETY: checked offsets and followed dimensions add up to an element of the table.
        unsafe {
            launch([(out, Role::Overwrite), (table, Role::Read), (index, Role::Read)], |addresses| {
                match indexed {
                    Some(indexed) => Kernel::GatherAt(nest.at(addresses), indexed),
                    None => Kernel::Gather(nest.at(addresses)),
                }
            })
        }
    }

    /// Stores or adds `values`, which broadcast to `shape`, at the picked elements. The last duplicate wins.
    pub fn scatter(&self, table: &Strided, values: &Strided, accumulate: bool) -> Result<()> {
        assert!(values.dtype == table.dtype && expands_to(values.sizes(), &self.shape));
        if accumulate {
            check_computed(table.dtype)?;
        }
        let scatter = |index: &Strided, indexed| {
            let members = [
                (&self.stepping(&table.layout), table.dtype),
                (&values.layout, table.dtype),
                (&index.layout, index.dtype),
            ];
            let nest = &mut LoopOf::new();
            let nest = nest.plan(&self.shape, members, Order::RowMajor);
            let parts = [(table, Role::Update), (values, Role::Read), (index, Role::Read)];
            let (unique, table_bytes) = (self.unique, table.byte_range().len());
            // SAFETY: checked offsets and followed dimensions add up to an element of the table.
            unsafe {
                launch(parts, |addresses| {
                    let scatter = Scatter { nest: nest.at(addresses), accumulate, unique, table_bytes };
                    match indexed {
                        Some(indexed) => Kernel::ScatterAt(scatter, indexed),
                        None => Kernel::Scatter(scatter),
                    }
                })
            }
        };
        if let Some((index, indexed)) = self.direct(table)
            && !table.storage.has_never_written(table.byte_range())
            && let Ok(Outcome::Done) = scatter(index, Some(indexed))
        {
            return Ok(());
        }
        let located = self.locate(table)?;
        let offsets = located.clone().converted(DType::I64, table.device())?;
        table.check_bounds()?;
        self.axes.iter().try_for_each(|axis| check_disjoint(table, &axis.index))?;
        if self.shape.contains(&0) {
            return table.check_no_internal_overlap().and_then(|()| check_disjoint(table, values));
        }
        scatter(&offsets, None)?;
        if table.storage.has_never_written(table.byte_range()) {
            self.note_written(table, &located)?;
        }
        Ok(())
    }

    /// Tells the storage which of its never-written bytes a scatter has written, if there are few enough to list.
    fn note_written(&self, table: &Strided, offsets: &Strided) -> Result<()> {
        const MOST: i64 = 4096;
        let stepping = self.stepping(&table.layout);
        let varies = |dim| offsets.layout.broadcast_stride(dim, self.shape.len()) != 0;
        let starts = Layout {
            sizes: (0..self.shape.len()).map(|dim| if varies(dim) { self.shape[dim] } else { 1 }).collect(),
            ..stepping.clone()
        };
        if starts.numel() <= MOST {
            let mut block = stepping.retaining(|dim| !varies(dim));
            let mut chosen = offsets.scalars()?.into_iter();
            starts.for_each_offset(|start| {
                block.offset = table.layout.offset
                    + start
                    + chosen.next().map_or(0, Scalar::to_i64) / table.dtype.size() as i64;
                table.storage.lock().mark_elements_written(&block, table.dtype.size());
            });
        } else {
            table.storage.lock().mark_partly_written(table.byte_range());
        }
        Ok(())
    }

    /// For each position of `shape`, whether it is the last to pick its element from a table of `sizes`.
    pub fn winners(&self, sizes: &[i64], device: Device) -> Result<Strided> {
        let turns = Strided::positions(self.shape.iter().product(), device)?.reshaped(&self.shape)?;
        let latest = Strided::zeros_of(sizes, DType::I64, device)?;
        self.scatter(&latest, &turns, false)?;
        self.gather(&latest, turns.layout.clone())?.mapped(MapOp::Eq, &[Input::Elements(&turns)])
    }
}

impl Strided {
    /// Fills this 1-dim tensor with the elements of `source` at which the bool `mask` is true. Both broadcast to `sizes`.
    pub fn compact(&self, sizes: &[i64], mask: &Strided, source: &Strided) -> Result<()> {
        assert!(mask.dtype == DType::Bool && source.dtype == self.dtype && self.ndim() == 1);
        assert!(expands_to(mask.sizes(), sizes) && expands_to(source.sizes(), sizes));
        if self.numel() == 0 || sizes.contains(&0) {
            return Ok(());
        }
        let (nest, members) =
            (&mut LoopOf::new(), [(&mask.layout, DType::Bool), (&source.layout, self.dtype)]);
        let nest = nest.plan(sizes, members, Order::RowMajor);
        let (count, step) =
            (self.numel() as usize, self.layout.strides[0].wrapping_mul(self.dtype.size() as i64));
        let parts = [(mask, Role::Read), (source, Role::Read), (self, Role::Overwrite)];
        // SAFETY: the kernel writes exactly `count` elements, and reads each input within its layout.
        unsafe {
            launch(parts, |addresses| {
                Kernel::Compact(Compact { nest: nest.at(addresses), out: addresses[2], step, count })
            })
        }
        .map(drop)
    }

    /// The coordinates of the true elements of this mask: one row for each dimension, in `int64`.
    pub fn true_coordinates(&self) -> Result<Strided> {
        let mask = self.clone().cast(DType::Bool)?;
        let out = Strided::zeros_of(&[self.ndim() as i64, mask.count_true()?], DType::I64, self.device())?;
        for dim in (0..self.ndim()).filter(|_| out.numel() > 0) {
            let mut along = Strided::positions(self.sizes()[dim], self.device())?;
            (dim + 1..self.ndim()).for_each(|_| along.layout.push((1, 1)));
            let mut row = out.clone();
            row.layout.select(0, dim as i64);
            row.compact(self.sizes(), &mask, &along)?;
        }
        Ok(out)
    }
}
