// Cases that random programs have found, by running their exports under PyTorch.

test("a result that is reshaped under no_grad still wants a gradient of its old shape", || {
    let w = ones([2, 2], #{ requires_grad: true });
    let h = w + 1;
    no_grad(|| h.as_strided_([1, 4], [4, 1]));
    assert_throws(|| autograd::grad((h * ones(1, 4)).sum(), h), "autograd");
});

test("a gradient is summed to the shape that its node gave", || {
    let w = ones([2], #{ requires_grad: true });
    let total = w.sum(0, true);
    no_grad(|| total.unsqueeze_(0));
    (total * 3).sum().backward();
    assert_eq(w.grad.tolist(), [3, 3]);
});

test("a function of one view saves it, even if that view was made under no_grad", || {
    let h = ones([2], #{ requires_grad: true }) * 2;
    let wave = no_grad(|| h[..1]).sin();
    no_grad(|| h.zero_());
    assert_throws(|| wave.backward(), "modified_in_place");
});

test("an advanced index that picks nothing is not checked", || {
    assert_eq(zeros(0, 3)[ix(":", [7])].shape, [0, 1]);
    assert_throws(|| zeros(2, 3)[ix(":", [7])], "index");
    assert_throws(|| zeros(3, 0)[ix(":", [0])], "index");
});

test("index_add does not mix 0-dim tensors with others", || {
    assert_throws(|| tensor(0).index_add(0, tensor([0, 0]), tensor([1, 2])), "shape");
    assert_eq(tensor(1).index_add(0, tensor([0]), tensor(2)).item(), 3);
});

test("retain_grad does nothing to a view that has no node, whatever has happened to its base", || {
    let w = ones([2], #{ requires_grad: true });
    let part = no_grad(|| w[..1]);
    no_grad(|| w.add_(1));
    part.retain_grad();
    assert_throws(|| part.is_leaf, "autograd");
});

test("a view of a result that was reshaped under no_grad cannot reach that result's node", || {
    let h = ones([1, 3, 2, 1], #{ requires_grad: true }) + 1;
    no_grad(|| h.squeeze_());
    assert_throws(|| h.t().sum().backward(), "autograd");
});

test("a saved input may take other data only if the values are the same", || {
    let w = tensor([1.0, 2.0], #{ requires_grad: true });
    let loss = (w * w).sum();
    w.data = tensor([1.0, 5.0]);
    assert_throws(|| loss.backward(), "modified_in_place");
    w.data = tensor([1.0, 2.0]);
    loss.backward();
    assert_eq(w.grad.tolist(), [2, 4]);
});

test("a saved input cannot be detached in place", || {
    let h = ones([2], #{ requires_grad: true }) + 1;
    let loss = h.sin().sum();
    h.detach_();
    assert_throws(|| loss.backward(), "autograd");
});

test("the inputs of a backward call go on retaining their gradients", || {
    let h = ones([1], #{ requires_grad: true }) + 1;
    (h * 2).backward(#{ inputs: [h] });
    (h * 3).backward();
    assert_eq(h.grad.item(), 5);
});

test("a view that cannot follow its base takes no gradient, but can lose one", || {
    let w = ones([2, 1], #{ requires_grad: true });
    let row = w.unbind()[0];
    no_grad(|| w.add_(1));
    assert_throws(|| { row.grad = ones(1); }, "autograd");
    row.grad = ();
});

test("backward runs the nodes of its inputs, and autograd::grad does not", || {
    let h = ones([1], #{ requires_grad: true }).exp();
    no_grad(|| h.zero_());
    assert_eq(autograd::grad(h * 2, h)[0].item(), 2);
    assert_throws(|| (h * 2).backward(#{ inputs: [h] }), "modified_in_place");
});

test("backward frees what all gradients use, even if none of them goes anywhere", || {
    let h = ones([1], #{ requires_grad: true }) + 1;
    let part = no_grad(|| h[..1]);
    let top = maximum(part, part);
    top.backward();
    assert_throws(|| top.backward(), "autograd");
});

test("mT of a 0-dim tensor is that tensor", || {
    let t = tensor(1.0);
    assert(t.mT.is_same(t));
});

test("only a plain number fills elements that share an address", || {
    let t = zeros(1).expand(3);
    assert_throws(|| t.fill_(tensor(2.0)), "overlap");
    assert_eq(t.fill_(2).tolist(), [2, 2, 2]);
});

test("backward passes nothing on from its inputs", || {
    let h = ones([2], #{ requires_grad: true }) + 1;
    let part = h[..1];
    h.retain_grad();
    part.backward(#{ inputs: [part] });
    assert_eq([part.grad.tolist(), h.grad], [[1], ()]);
});

test("a retained gradient keeps its shape when the tensor is transposed in place", || {
    let h = ones([2, 3], #{ requires_grad: true }) + 1;
    h.retain_grad();
    (h.t_() * arange(6.0).view(3, 2)).sum().backward();
    assert_eq(h.grad.tolist(), [[0, 2, 4], [1, 3, 5]]);
});

test("set_ takes on its source's need of a gradient, and has none to give", || {
    let t = ones(1).set_(ones([1], #{ requires_grad: true }));
    assert(t.requires_grad);
    assert_throws(|| t.backward(), "autograd");
    assert_throws(|| t.backward(#{ inputs: [t] }), "autograd");
});

test("backward frees a write through a view, even one that saved nothing", || {
    let h = ones([2], #{ requires_grad: true }) + 1;
    h[..1].add_(5);
    h.sum().backward();
    assert_throws(|| h.sum().backward(), "autograd");
});

test("a view from before its base had a history is a leaf to a write, until its node is asked for", || {
    let base = zeros(4);
    let front = base[..2];
    base.add_(ones([4], #{ requires_grad: true }));
    assert_throws(|| front.mul_(2), "autograd");
    assert_eq(front.grad_fn, "AsStridedBackward0");
    assert_eq(front.mul_(2).tolist(), [2, 2]);
});

test("set_ without strides keeps those that the same sizes had", || {
    let t = zeros(6)["::2"].detach();
    assert_layout(t.set_(zeros(8).storage(), 1, [3]), #{ stride: [2], offset: 1 });
    assert_layout(t.set_(zeros(3).storage()), #{ stride: [2], storage_nbytes: 12 });
    assert_throws(|| t.sum(), "storage_bounds");
    assert_layout(t.set_(zeros(4).storage()), #{ stride: [1] });
});
