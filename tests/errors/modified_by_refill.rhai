// error: modified_in_place at line 7
let w = ones(4).requires_grad_();
let loss = (w * w).sum();

w.storage().resize_(0);
w.storage().resize_(16);
loss.backward();
