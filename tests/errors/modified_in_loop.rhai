// error: modified_in_place at line 9
let w = full([4], 0.5).requires_grad_();
let state = ones(4);
let loss = 0.0;
for step in 0..3 {
    state.add_(1);
    loss = (state * w).sum() + loss;
}
loss.backward();
