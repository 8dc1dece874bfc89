// error: autograd at line 5
let w = ones(3).requires_grad_();
let loss = w.exp().sum();
loss.backward();
loss.backward();
