// Corners of single functions, with the values that PyTorch gives.

fn leaf(values) {
    tensor(values, #{ dtype: float64, requires_grad: true })
}

fn gradients(result, inputs) {
    autograd::grad(result.sum(), inputs).map(|gradient| gradient.tolist())
}

test("a value on a bound of clamp gets no gradient from a number, and half from a tensor", || {
    let x = leaf([0, 1, 2, 3, 4]);
    assert_eq(gradients(x.clamp(1, 3), x), [[0, 0, 1, 0, 0]]);
    assert_eq(gradients(x.clamp(#{ min: 1 }), x), [[0, 0, 1, 1, 1]]);
    let low = leaf([1, 1, 1, 1, 5]);
    let high = leaf([3, 1, 3, 3, 3]);
    assert_eq(gradients(x.clamp(low, high), [x, low, high]), [[0, 1, 1, 0.5, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0.5, 1]]);
    assert_eq(gradients(x.clamp(#{ max: high }), [x, high]), [[1, 0.5, 1, 0.5, 0], [0, 0.5, 0, 0.5, 1]]);
});

test("a power that only copies converts to the dtype of out", || {
    assert_eq(pow(tensor([true, false]), true, #{ out: empty(0) }).tolist(), [1, 0]);
    assert_eq(pow(arange(3), 1, #{ out: empty(0, #{ dtype: float64 }) }).tolist(), [0, 1, 2]);
    assert_eq(pow(ones(2).half(), 0, #{ out: empty(2) }).tolist(), [1, 1]);
});

test("16-bit tensors round a quotient before they cut it", || {
    let a = tensor([251], #{ dtype: bfloat16 });
    assert_eq(a.div(tensor([1.9921875]).bfloat16(), #{ rounding_mode: "trunc" }).item(), 126);
    assert_eq(a.div(1.9921875, #{ rounding_mode: "trunc" }).item(), 125);
});

test("a dtype is refused only where there is something to compute", || {
    assert_eq(zeros(0, 3).long().softmax(1).dtype, int64);
    assert_eq((zeros(2, 0).bool() @ zeros(0, 1).bool()).tolist(), [[false], [false]]);
    assert_throws(|| arange(2).softmax(0), "dtype");
    assert_throws(|| ones(1, 1).bool() @ ones(1, 1).bool(), "dtype");
});

test("unusual dtypes", || {
    assert_eq(where(tensor([2, 0], #{ dtype: uint8 }), 5, 6).tolist(), [5, 6]);
    assert_eq(mse_loss(tensor([true, false]), tensor([3.0, 0.0])).item(), 2);
    assert_eq(max(arange(3), #{ out: empty(0) }), tensor(2.0));
    assert_throws(|| lerp(ones(2).half(), tensor(1.0), 0.5), "dtype");
    assert_throws(|| cross_entropy(ones(1, 2, 1), zeros(1, 1, #{ dtype: uint8 })), "dtype");
});

test("an empty out takes the strides that PyTorch gives it", || {
    assert_eq(nan_to_num(ones(2, 3).T, #{ out: empty(0) }).stride(), [1, 3]);
    assert_eq(nan_to_num(ones(2, 3).T.int(), #{ out: empty(0).int() }).stride(), [2, 1]);
});

test("out takes both results of a ranking, or neither", || {
    let values = empty(0);
    let indices = empty(0).long();
    assert_throws(|| sort(tensor([3.0, 1.0]), #{ out: [values, empty(0)] }), "dtype");
    assert_eq(values.shape, [0]);
    sort(tensor([3.0, 1.0]), #{ out: [values, indices] });
    assert_eq([values.tolist(), indices.tolist()], [[1, 3], [1, 0]]);
});

test("NaN reaches the gradient of a norm, also at a zero", || {
    let x = leaf([0, nan]);
    for p in [2, 0.5] {
        assert_eq(gradients(x.norm(p), x), [[nan, nan]]);
    }
});

test("what has no gradient in PyTorch has none here", || {
    let x = leaf([2, 3]);
    assert_throws(|| gradients(5.5 % x, x), "autograd");
    assert_throws(|| cross_entropy(ones(1, 2).double(), tensor([0]), x), "autograd");
    assert_throws(|| gradients(x.scatter(0, tensor([0]), 2, #{ reduce: "add" }), x), "autograd");
});

test("scatter can add and multiply", || {
    let index = tensor([[0, 0, 1]]);
    assert_eq(full([1, 2], 2).scatter(1, index, tensor([[3, 4, 5]]), #{ reduce: "multiply" }).tolist(), [[24, 10]]);
    assert_eq(full([1, 2], 2).scatter_(1, index, 3, #{ reduce: "add" }).tolist(), [[8, 5]]);
});

test("backward with inputs fills only their gradients", || {
    let a = leaf(2);
    let b = leaf(3);
    let product = a * b;
    (product * 5).backward(#{ inputs: [a, a, product] });
    assert_eq([a.grad.item(), b.grad, product.grad.item()], [15, (), 5]);
});

test("second derivatives are refused", || {
    let x = leaf(2);
    assert_throws(|| (x * x).backward(#{ create_graph: true }), "autograd");
    assert_throws(|| autograd::grad(x * x, x, #{ create_graph: true }), "autograd");
    assert_eq(x.grad, ());
});

test("one scalar fills a view that overlaps itself, and leaves its gaps", || {
    let base = zeros(14);
    base.as_strided([3, 3], [2, 4], 1).fill_(7);
    assert_eq(base.tolist(), [0, 7, 0, 7, 0, 7, 0, 7, 0, 7, 0, 7, 0, 7]);
    base.zero_().as_strided([4, 3], [2, 3], 1).fill_(1);
    assert_eq(base.tolist(), [0, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1]);
    let large = zeros(1 << 16);
    large.as_strided([1 << 13, 1 << 13], [3, 5]).fill_(1);
    // 3a + 5b misses 1, 2, 4 and 7, and as many below its greatest value.
    assert_eq(large.sum().item(), 8 * ((1 << 13) - 1) + 1 - 8);
});

test("show takes an empty tensor with any strides", || {
    let huge = 9223372036854775807;
    assert(show(ones(3).as_strided([0, 3], [huge, huge], huge), #{ text: true }).contains("[0, 3]"));
});

test("pad writes every margin, also over recycled memory", || {
    full([64], 9).sum();
    let padded = pad(arange(1, 5).view(2, 2), [1, -1, 0, 2]);
    assert_eq(padded.tolist(), [[0, 1], [0, 3], [0, 0], [0, 0]]);
    assert_eq(pad(zeros(0, 1), [0, 1, 1, 0], "constant", 7).tolist(), [[7, 7]]);
});
