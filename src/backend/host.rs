//! The allocator of ordinary host memory.
