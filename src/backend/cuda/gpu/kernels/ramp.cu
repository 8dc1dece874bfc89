// `out[i] = first + i * step`.

struct Params {
  Types types;
  Cursor start;
  T first, step;
  Nest nest;
};

FN void run(const Params& p) {
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    Step step = p.nest.pack_before(p.nest.steps, p.start, step_of_thread(item));
    Pack pack;
#pragma unroll
    for (int i = 0; i < PACK; i++)
      pack.set(i, p.types[0], encode(plus(p.first, times(step.position + i, p.step)), p.types[0]));
    p.nest.store(step, p.types, 0, pack);
  }
}
