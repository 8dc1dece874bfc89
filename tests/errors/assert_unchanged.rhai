// error: assertion at line 8
fn normalise(x) {
    x -= x.mean();
    x / x.std()
}

let batch = arange(6.0).view(2, 3);
assert_unchanged(batch, || normalise(batch[1]));
