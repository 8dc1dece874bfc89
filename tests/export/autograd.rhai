let w = tensor([1.0, 2.0], #{ requires_grad: true });
let unused = ones(1).requires_grad_();
let h = w * 2;
let loss = (h * h).sum();
loss.backward(#{ retain_graph: true });
let step = no_grad(|| {
    w -= w.grad;
    enable_grad(|| w + 1)
});
w.grad = ();
autograd::grad(step.sum(), [w, unused], #{ allow_unused: true });
assert_throws(|| w.add_(1), "autograd");
h.detach().zero_();
assert_throws(|| loss.backward(), "modified_in_place");
