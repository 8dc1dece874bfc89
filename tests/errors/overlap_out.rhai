// error: overlap at line 3
let m = ones(3, 3);
mm(m, m, #{ out: m });
