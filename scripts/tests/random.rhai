// The expected values are what PyTorch 2.16 gives on an x86-64 CPU for the same calls.

test("one stream serves every distribution as it does in PyTorch", || {
    manual_seed(7);
    assert_eq(rand(5000)[-2..], tensor([0.3505212, 0.5520852]));
    assert_eq(rand(2, #{ dtype: float64 }).tolist(), [0.6432747426108144, 0.9894857254591002]);
    assert_eq(rand(2, #{ dtype: bfloat16 }).tolist(), [0.91796875, 0.52734375]);
    // Short tensors draw pairs, and the fourth number is left over for the next call.
    assert_eq(randn(3), tensor([1.0642369, 1.0577091, 0.012081768]));
    assert_eq(randn(1), tensor([-0.054884963]));
    assert_eq(randn(50001)[[0, 30000, -1]], tensor([1.102277, -2.4599779, 1.4281092]));
    assert_eq(randn(17, #{ dtype: float16 })[-2..], tensor([-0.6303711, 0.8574219]).half());
    assert_eq(randint(-5, 1000, [3]).tolist(), [577, 927, 343]);
    assert_eq(randint(1 << 40, [2]).tolist(), [588670368976, 525130131327]);
    assert_eq(randperm(9000)[..3].tolist(), [4520, 8281, 673]);
    assert_eq(zeros(2, 2).T.uniform_(-1, 3), tensor([[-0.15250015, -0.27415133], [-0.870286, -0.6312976]]));
    assert_eq(zeros(4, 5).T.normal_(1, 2)[1], tensor([1.9526806, 1.4510868, 0.81260425, 3.404296]));
});

test("CUDA tensors get the CPU's numbers", || {
    manual_seed(1);
    let on_host = [randn(40), zeros(3, 2).T.uniform_()];
    manual_seed(1);
    assert_eq(randn(40, #{ device: "cuda" }).cpu(), on_host[0]);
    assert_eq(zeros(3, 2).cuda().T.uniform_().cpu(), on_host[1]);
});

test("a refused call draws nothing", || {
    manual_seed(3);
    let first = rand(2);
    manual_seed(3);
    assert_throws(|| rand(2, #{ dtype: int64 }), "dtype");
    assert_throws(|| randint(300, [2], #{ dtype: uint8 }), "argument");
    assert_throws(|| randint(5, [2], #{ requires_grad: true }));
    assert_throws(|| zeros(2).normal_(0, -1), "argument");
    assert_throws(|| zeros(1).expand([2]).uniform_(), "overlap");
    assert_throws(|| zeros(2).requires_grad_().uniform_(), "autograd");
    assert_throws(|| randn(2, #{ out: zeros(3) }), "shape");
    let out = empty(0);
    rand(2, #{ out: out });
    assert_eq(out, first);
});
