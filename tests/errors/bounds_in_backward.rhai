// error: storage_bounds at line 6
let w = ones(1024).requires_grad_();
let loss = (w * w).sum();

w.storage().resize_(2048);
loss.backward();
