// error: modified_in_place at line 8
let w = ones(3).requires_grad_();
let cache = ones(2, 3);
let keys = cache[0];
let score = (keys * w).sum();

cache[1] = 5;
score.backward();
