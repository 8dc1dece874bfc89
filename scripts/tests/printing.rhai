// The layouts are PyTorch 2.16's, with dtypes spelled as scripts spell them.

fn assert_prints(value, lines) {
    assert_eq(value.to_string().split("\n"), lines);
}

test("all numbers share one notation and one width", || {
    assert_prints(tensor([1.5, -20.25, nan]), ["tensor([  1.5000, -20.2500,      nan])"]);
    assert_prints(tensor([1e-5, 1.0]), ["tensor([1.0000e-05, 1.0000e+00])"]);
    assert_prints(tensor([[1.0, -20], [300, inf]]), ["tensor([[  1., -20.],", "        [300.,  inf]])"]);
    assert_prints(tensor([true, false]), ["tensor([ True, False])"]);
});

test("rows wrap, and blocks stand apart", || {
    assert_prints(arange(15.0), [
        "tensor([ 0.,  1.,  2.,  3.,  4.,  5.,  6.,  7.,  8.,  9., 10., 11., 12., 13.,",
        "        14.])",
    ]);
    assert_prints(arange(8).view(2, 2, 2), [
        "tensor([[[0, 1],",
        "         [2, 3]],",
        "",
        "        [[4, 5],",
        "         [6, 7]]])",
    ]);
});

test("only the edges of a large tensor are read", || {
    assert_prints(arange(2000).view(2, 1000), [
        "tensor([[   0,    1,    2,  ...,  997,  998,  999],",
        "        [1000, 1001, 1002,  ..., 1997, 1998, 1999]])",
    ]);
    assert_prints(ones(1).expand([1 << 60]), ["tensor([1., 1., 1.,  ..., 1., 1., 1.])"]);
    let many_pairs = [];
    many_pairs.pad(60, 2);
    assert(ones(1).expand(many_pairs).to_string().len() < 1_000_000);
});

test("what the numbers do not show follows them", || {
    assert_prints(tensor(3, #{ dtype: int8, device: "cuda:0" }), ["tensor(3, device='cuda:0', dtype=int8)"]);
    assert_prints(zeros(0, 3), ["tensor([], size=(0, 3))"]);
    assert_prints(ones(1).requires_grad_(), ["tensor([1.], requires_grad=True)"]);
    assert_prints(ones(1).requires_grad_() * 2, ["tensor([2.], grad_fn=<MulBackward0>)"]);
});

test("a tensor that cannot be read says why", || {
    let cut = ones(4);
    cut.storage().resize_(4);
    assert_prints(cut, ["tensor(<reaches past its storage: needs 16 bytes, has 4>, size=(4,))"]);
    assert_prints(undefined_tensor(), ["tensor(undefined)"]);
});
