fn step(w, rate) {
    no_grad(|| w.sub_(rate * w.grad));
}
