//! Gives tensors an allocator of your own, and wraps memory that belongs to something else.
//!
//! `cargo run --example allocator`

use std::alloc::{self, Layout};

use tensh::{Allocator, Block, Code, DataPtr, Device, Error, Heap, Result, Storage, Tensor};

const PAGE: usize = 4096;

/// Hands out whole pages, as direct I/O would need.
struct Pages;

fn layout(nbytes: usize) -> Layout {
    Layout::from_size_align(nbytes, PAGE).expect("sizes are at most half of isize::MAX").pad_to_align()
}

// SAFETY: each block is a separate allocation of at least the size asked for, aligned to more than 64 bytes.
unsafe impl Allocator for Pages {
    fn name(&self) -> String {
        "pages".into()
    }

    fn allocate(&self, nbytes: usize) -> Result<Block> {
        // SAFETY: `nbytes` is never 0.
        match unsafe { alloc::alloc(layout(nbytes)) } as usize {
            0 => Err(Error::new(Code::OutOfMemory, format!("there are no pages for {nbytes} bytes"))),
            address => Ok(Block { address, size: layout(nbytes).size(), zeroed: false, token: 0 }),
        }
    }

    unsafe fn free(&self, block: Block) {
        // SAFETY: the block came from `allocate`, with this layout.
        unsafe { alloc::dealloc(block.address as *mut u8, layout(block.size)) }
    }
}

fn main() -> Result<()> {
    let heap = Heap::new(Box::new(Pages));
    heap.make_default();
    let ones = Tensor::ones(&[3], ())?;
    assert_eq!(ones.storage().data_ptr() % PAGE, 0);
    drop(ones);
    assert_eq!((heap.stats().allocations, heap.stats().frees), (1, 1));
    println!("{:?}", heap.stats());

    let mut samples = vec![1u8, 2, 3, 4];
    let (address, nbytes) = (samples.as_mut_ptr() as usize, samples.len());
    // SAFETY: the vector moves into the pointer, so nothing else can use or free its bytes.
    let mut pointer = unsafe { DataPtr::from_raw_parts(address, nbytes, Device::Cpu, samples, drop, "Vec") };
    let bytes = Storage::from_data_ptr(&mut pointer, false)?.as_bytes()?;
    assert_eq!(bytes.storage().data_ptr(), address);
    println!("{}", bytes.view(&[2, 2])?);
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
