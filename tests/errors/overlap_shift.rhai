// error: overlap at line 6
let history = arange(6.0);
let older = history[1..];
let newer = history[..-1];

older.copy_(newer);
