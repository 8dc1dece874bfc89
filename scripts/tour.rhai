// A tour of views, aliases, detach and storage resize. Run it with `tensh scripts/tour.rhai`.

fn heading(text) {
    print("\n== " + text);
}

heading("A view is another way to read the same storage");
let base = arange(12.0).view(3, 4);
let column = base[":, 1"];
column += 100;
print(base);
print(`column: shape ${column.shape}, stride ${column.stride()}, offset ${column.storage_offset()}`);

heading("Sharing a storage is not sharing a byte");
let row = base[0];
let last_column = base[":, -1"];
print(`column and last_column: is_alias_of ${column.is_alias_of(last_column)}, shares_memory ${shares_memory(column, last_column)}`);
print(`column and row:         is_alias_of ${column.is_alias_of(row)}, shares_memory ${shares_memory(column, row)}`);

heading("reshape is a view when it can be, and a copy when it cannot");
print(`base.reshape(-1)   aliases base: ${base.reshape(-1).is_alias_of(base)}`);
print(`base.T.reshape(-1) aliases base: ${base.T.reshape(-1).is_alias_of(base)}`);

heading("detach leaves the graph, but keeps the memory and the version counter");
let weight = tensor([1.0, 2.0, 3.0], #{ requires_grad: true });
let hidden = weight.exp();
let peek = hidden.detach();
print(`peek: requires_grad ${peek.requires_grad}, aliases hidden ${peek.is_alias_of(hidden)}`);
peek.zero_();
let error = assert_throws(|| hidden.sum().backward(), "modified_in_place");
print(`backward after peek.zero_(): ${error.message}`);

fn resize_on(device) {
    heading(`Every alias follows a storage through a resize, on ${device}`);
    let parameter = arange(6.0, #{ device: device });
    let tail = parameter[4..];
    let storage = parameter.storage();
    let saved = parameter.clone();

    storage.resize_(0);
    print(`freed:    ${storage.nbytes()} bytes, and tail still has shape ${tail.shape}`);
    print(`          ${assert_throws(|| tail.sum(), "storage_bounds").message}`);

    storage.resize_(parameter.nbytes);
    print(`regrown:  ${tail}`);
    parameter.copy_(saved);
    print(`refilled: ${tail}`);

    parameter.resize_(2, 4);
    print(`resize_(2, 4) grew it to ${storage.nbytes()} bytes, and tail is still an alias: ${tail.is_alias_of(parameter)}`);
}

resize_on("cpu");
if cuda::is_available() {
    resize_on("cuda");
} else {
    print("\nThere is no CUDA device here. `--emulate-cuda` runs the same steps on an emulated one.");
}
