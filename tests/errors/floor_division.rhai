// error: syntax at line 3
let t = arange(6);
let half = t // 2;
print(half);
