// error: shape at line 3
fn project(x, weight) {
    x @ weight
}
fn forward(x) {
    project(x, ones(4, 2)).relu()
}
forward(ones(5, 3));
