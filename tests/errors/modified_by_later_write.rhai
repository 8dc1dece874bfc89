// error: modified_in_place at line 9
let w = ones(3).requires_grad_();
let cache = ones(2, 3);
let score = (cache[0] * w).sum();

cache[1] = 5;

cache[":, 2"] += 1;
score.backward();
