// Writes through offsets that may repeat, with the result of taking the steps in order.
//
// `line` holds the dimensions along which steps can meet. Only one thread ever writes a given element of the table.

struct Params {
  Types types;
  Cursor start;
  u64 accumulate;
  Nest nest, line;
};

FN u64 sum_bits(const Params& p, u64 a, u64 b) {
  return encode(plus(decode(a, p.types[0]), decode(b, p.types[0])), p.types[0]);
}

#ifdef OP_Walk
// Operands [table, values, offsets]. Each thread takes a whole line.
FN void run(const Params& p) {
  if (step_of_thread() >= p.nest.steps) return;
  Cursor origin = p.nest.step(p.start, step_of_thread());
#pragma unroll 1
  for (Index i = 0; i < p.line.steps; i++) {
    Step step = p.line.step(origin, i);
    char* cell = step.at[0] + *(const i64*)step.at[2];
    u64 bits = load(step.at[1], p.types[1]);
    store(cell, p.types[0], p.accumulate ? sum_bits(p, load(cell, p.types[0]), bits) : bits);
  }
}
#else
// What sorting a line's offsets left. An offset that was sorted as I32 fills only the low half of its field.
struct Record {
  u64 offset, position;
};

// Operands [table, values, records, rank], where the last is no address but the record's place in its line.
// Each thread takes one record, and acts if that ends a run of equal offsets (or begins one, to accumulate).
FN void run(const Params& p) {
  if (step_of_thread() >= p.nest.steps) return;
  Step step = p.nest.step(p.start, step_of_thread());
  const Record* record = (const Record*)step.at[2];
  u64 rank = u64(step.at[3]), left = p.line.steps - rank;
  auto offset_at = [&](i64 i) { return load((const char*)(record + i), p.types[2]); };
  auto value_at = [&](u64 position) { return load(p.line.step(step, position).at[1], p.types[1]); };
  u64 offset = offset_at(0);
  char* cell = step.at[0] + offset;
  if (!p.accumulate) {
    if (left == 1 || offset_at(1) != offset) store(cell, p.types[0], value_at(record->position));
    return;
  }
  if (rank > 0 && offset_at(-1) == offset) return;

  // The additions must follow one another, but a batch of their loads need not.
  constexpr int BATCH = FIXED_TYPES ? 8 : 1;
  u64 total = load(cell, p.types[0]);
#pragma unroll 1
  for (u64 done = 0; done < left && offset_at(done) == offset; done += BATCH) {
    u64 offsets[BATCH], positions[BATCH], values[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; i++) {
      offsets[i] = done + i < left ? offset_at(done + i) : ~offset;
      positions[i] = done + i < left ? record[done + i].position : 0;
    }
#pragma unroll
    for (int i = 0; i < BATCH; i++) values[i] = offsets[i] == offset ? value_at(positions[i]) : 0;
#pragma unroll
    for (int i = 0; i < BATCH; i++)
      if (offsets[i] == offset) total = sum_bits(p, total, values[i]);
  }
  store(cell, p.types[0], total);
}
#endif
