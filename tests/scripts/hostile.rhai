// The start of each script that hostile.rs writes.

const MIN = -9223372036854775807 - 1;
const MAX = 9223372036854775807;

fn matrix() {
    arange(6.0).view(2, 3).clone()
}

fn leaf() {
    matrix().requires_grad_()
}

fn view_without_grad() {
    let base = leaf();
    no_grad(|| base[0])
}

fn freed(nbytes) {
    let t = matrix();
    t.storage().resize_(nbytes);
    t
}

fn repeated(value, count) {
    let values = [];
    values.pad(count, value);
    values
}

fn nested(depth) {
    if depth == 0 { 1 } else { [nested(depth - 1)] }
}

/// The closure's value, or () if it fails.
fn attempt(body) {
    try { return call(body); } catch { return; }
}

fn state_of(value) {
    switch type_of(value) {
        "array" => value.map(Fn("state_of")),
        "Storage" => [value.nbytes(), attempt(|| value.tolist())],
        "Tensor" => [
            [value.shape, value.stride(), value.storage_offset(), value.dtype, value.device, value._version],
            [value.requires_grad, attempt(|| value.grad_fn), state_of(value.grad), state_of(value.storage())],
        ],
        _ => (),
    }
}

/// Prints, reads and differentiates a result, unless that would rightly take for ever.
fn exercise(result) {
    if type_of(result) == "array" && result.len() > 0 {
        exercise(result[0]);
    } else if type_of(result) == "map" {
        exercise(result.values());
    } else if type_of(result) == "Tensor" {
        result.to_string();
        if result.numel() < 10_000 {
            attempt(|| result.clone());
            attempt(|| result.backward(ones_like(result)));
        }
    }
}

/// A small cap makes a request that is large but legal fail, where it would only be slow.
fn reset_limits() {
    for name in ["cpu", "pinned", "cuda:0", "cuda:1"] {
        allocator(name).set_limit(1 << 20);
    }
}

fn survive(arguments, body) {
    let before = state_of(arguments);
    let result;
    let failed = false;
    try {
        result = call(body);
    } catch {
        failed = true;
    }
    reset_limits();
    if failed {
        assert_eq(state_of(arguments), before);
    } else {
        exercise(result);
    }
}

reset_limits();
