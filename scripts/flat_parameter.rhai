// What FSDP does to a parameter: free its storage after forward, then regrow and refill it before backward.

manual_seed(0);
let flat = randn(4 * 3 + 4, #{ requires_grad: true });
let shard = flat.detach().clone();
let x = randn(5, 3, #{ requires_grad: true });

/// The weight and the bias are views of the one flat parameter, so backward saves a view of it.
fn forward(flat, x) {
    let parts = flat.split([12, 4]);
    linear(x, parts[0].view(4, 3), parts[1]).square().mean()
}

fn free(flat) {
    flat.storage().resize_(0);
}

/// Writing through `.data` leaves the version counter alone.
fn refill(flat, values) {
    flat.storage().resize_(flat.nbytes);
    flat.data.copy_(values);
}

let expected = autograd::grad(forward(flat, x), [flat, x]);

let loss = forward(flat, x);
free(flat);
print(`after forward the storage holds ${flat.storage().nbytes()} bytes`);

// PyTorch may crash here.
let error = assert_throws(|| loss.backward(), "storage_bounds");
print(`backward while it is freed: ${error.message}`);

// PyTorch gives a wrong gradient here, silently.
refill(flat, shard.flip(0));
error = assert_throws(|| loss.backward(), "modified_in_place");
print(`backward after a wrong refill: ${error.message}`);

refill(flat, shard);
loss.backward();
assert_eq([flat.grad, x.grad], expected);
print("backward after the right refill gives the same gradients as without freeing");
