test("a view sees a write to its base", || {
    let base = arange(6);
    let row = base.view(2, 3)[1];
    base[4] = 40;
    assert_eq(row, tensor([3, 40, 5]));
    assert_throws(|| row.view(2, 2), "shape");
});
