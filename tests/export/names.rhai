// A name that Python or the program needs, or that an earlier value still has, gets another.
let lambda = ones(1);
let torch = lambda + 1;
let check = [torch];
let torch = torch * 2;
check[0].add_(torch);
fn double(input) { input.mul_(2); input }
double(arange(2));
let layer = #{ weight: eye(1) };
test("quotes \" and\nlines stay text \u202e", || ones(1)); // """ \
let first = rand(1).lt(2).logical_and(rand(2).lt(2));
