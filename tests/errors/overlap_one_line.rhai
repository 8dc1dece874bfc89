// error: overlap at line 3
let history = arange(6.0);
history[1..] = history[..-1];
