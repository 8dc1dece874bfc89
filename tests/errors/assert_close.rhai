// error: assertion at line 6
let want = linspace(0, 1, 12).view(3, 4);
let got = want.clone();
got[1][2] += 0.01;
got[2][0] += 0.001;
assert_close(got, want);
