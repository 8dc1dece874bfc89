// error: syntax at line 2
let t = ones(2, 3).sum(#{ dim: 1 };
print(t);
