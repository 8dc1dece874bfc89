// error: modified_in_place at line 7
let w = ones(3).requires_grad_();
let raw = w.data;
let loss = (w * w).sum();

raw.sub_(0.5);
loss.backward();
