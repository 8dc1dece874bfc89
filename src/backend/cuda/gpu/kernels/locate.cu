// From indices to byte offsets, on operands [offsets, indices].

struct Params {
  Types types;
  Cursor start;
  i64 size, stride;
  u64 wrap, accumulate;
  // The first step whose index is out of range; all ones until there is one. If null, such an index counts as 0.
  u64* first_bad;
  Nest nest;
};

FN void run(const Params& p) {
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    if (step_of_thread(item) >= p.nest.steps) return;
    Step step = p.nest.step(p.start, step_of_thread(item));
    i64 index = decode_integer(load(step.at[1], p.types[1]), p.types[1]), *offset = (i64*)step.at[0];
    if (p.wrap && index < 0) index += p.size;
    bool inside = u64(index) < u64(p.size);
    if (inside || !p.first_bad) *offset = (inside ? index * p.stride : 0) + (p.accumulate ? *offset : 0);
    else if (step.position < *(volatile u64*)p.first_bad) atomicMin(p.first_bad, u64(step.position));
  }
}
