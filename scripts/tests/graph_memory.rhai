// What the graph keeps alive.

fn allocated() {
    allocator("cpu").stats().allocated
}

test("backward frees what was saved, unless the graph is retained", || {
    let w = ones(1000).cpu().requires_grad_();
    let loss = w.exp().sum();
    loss.backward(#{ retain_graph: true });
    let retained = allocated();
    loss.backward();
    assert_eq(retained - allocated(), 4000);
});

test("a training loop's memory stays flat", || {
    let w = randn(16, 16).cpu().requires_grad_();
    let x = randn(8, 16).cpu();
    let levels = [];
    for step in 0..50 {
        let hidden = (x @ w).tanh() * 2;
        hidden[0] *= 0.5;
        hidden.square().mean().backward();
        no_grad(|| w.sub_(w.grad, #{ alpha: 0.1 }));
        levels.push(allocated());
    }
    assert_eq(levels[49], levels[1]);
});
