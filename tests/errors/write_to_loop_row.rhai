// error: autograd at line 4
let hidden = ones(2, 3).requires_grad_() * 2;
for row in hidden {
    row.div_(3);
}
