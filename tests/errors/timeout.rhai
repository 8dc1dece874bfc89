// error: timeout at line 3
// options: --timeout 0.1
loop {}
