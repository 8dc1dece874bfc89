// error: autograd at line 6
let qkv = ones(2, 6).requires_grad_() * 2;
let parts = qkv.chunk(3, 1);
let query = parts[0];

query.mul_(0.125);
