// Reads and writes through offsets, where the order of the steps cannot matter. The offsets are operand 2.
// With PACK above 1 they are the same along the innermost dimension.

struct Params {
  Types types;
  Cursor start;
  Nest nest;
};

#ifdef OP_Gather
constexpr int TABLE = 1;
#else
constexpr int TABLE = 0;
#endif

FN void run(const Params& p) {
  if (step_of_thread() >= p.nest.steps) return;
  Step steps[ITEMS];
  i64 offsets[ITEMS];
  Pack packs[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    steps[item] = p.nest.pack_before(p.nest.steps, p.start, step_of_thread(item));
    offsets[item] = steps[item].count ? *(const i64*)steps[item].at[2] : 0;
  }
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    steps[item].at[TABLE] += offsets[item];
    packs[item] = p.nest.load(steps[item], p.types, 1);
  }
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
#ifdef OP_AddAtomically
    u64 bits = packs[item].get(0, p.types[1]);
    if (steps[item].count && p.types[0] == I64) atomicAdd((u64*)steps[item].at[0], bits);
    if (steps[item].count && p.types[0] == I32) atomicAdd((u32*)steps[item].at[0], u32(bits));
#else
    p.nest.store(steps[item], p.types, 0, packs[item]);
#endif
  }
}
