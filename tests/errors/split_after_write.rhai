// error: autograd at line 6
let qkv = ones(2, 6).requires_grad_() * 2;
let parts = qkv.split(2, 1);
qkv.add_(1);

let score = parts[0] * parts[1];
