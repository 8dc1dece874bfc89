fn scale(x) {
    x[0, 1]
}
