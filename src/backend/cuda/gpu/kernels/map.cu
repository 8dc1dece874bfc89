// Elementwise work in the output's order. A thread issues all its loads before it needs the first.

struct Params {
  Types types;
  Cursor start;
  Nest nest;
};

FN void run(const Params& p) {
  if (step_of_thread() >= p.nest.steps) return;
  Step steps[ITEMS];
  Pack packs[ITEMS][N];
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    steps[item] = p.nest.pack_before(p.nest.steps, p.start, step_of_thread(item));
#pragma unroll
    for (int k = 1; k < N; k++) packs[item][k] = p.nest.load(steps[item], p.types, k);
  }
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      u64 bits[N];
#pragma unroll
      for (int k = 1; k < N; k++) bits[k] = packs[item][k].get(i, p.types[k]);
      packs[item][0].set(i, p.types[0], evaluate(bits, p.types));
    }
    p.nest.store(steps[item], p.types, 0, packs[item][0]);
  }
}
