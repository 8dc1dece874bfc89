// error: storage_bounds at line 6
// options: --emulate-cuda
let t = ones(4, #{ device: "cuda" });
let pointer = t.storage().release();

t.cpu();
