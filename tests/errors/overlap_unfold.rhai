// error: overlap at line 5
let signal = arange(10.0);
let frames = signal["::2"].unfold(0, 3, 1);
let columns = frames.t();
columns.mul_(0.5);
