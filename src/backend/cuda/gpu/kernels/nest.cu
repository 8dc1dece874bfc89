// From a step's number to its operands' addresses.

struct Dim {
  u64 size;
  u32 magic, shift;
  i64 stride[N];

  FN Index divide(Index index) const {
    return sizeof(Index) == 8 ? index / size : (__umulhi(u32(index), magic) + u32(index)) >> shift;
  }
};

// One address for each operand.
struct Cursor {
  char* at[N];

  FN void move(const Dim& dim, Index steps) {
#pragma unroll
    for (int k = 0; k < N; k++) at[k] += i64(steps) * dim.stride[k];
  }
};

// A step's operands, how many elements it has, and the first one's number in loop order.
struct Step : Cursor {
  int count;
  Index position;
};

// Loops, innermost first. If that one goes by packs, `steps` and its size count packs, and `length` its elements.
struct Nest {
  u64 rank, steps, length;
  Dim dim[MAX_RANK];

  template <int pack = 1>
  FN Step step(Cursor cursor, Index index) const {
    Index outer = 0;
    if (rank > 1) {
      Index rest = outer = dim[0].divide(index);
      index -= outer * Index(dim[0].size);
#pragma unroll 1
      for (int d = 1; d < int(rank) - 1; d++) {
        Index next = dim[d].divide(rest);
        cursor.move(dim[d], rest - next * Index(dim[d].size));
        rest = next;
      }
      cursor.move(dim[int(rank) - 1], rest);
    }
    index *= pack;
    cursor.move(dim[0], index);
    return {cursor, pack == 1 ? 1 : int(min(Index(pack), Index(length) - index)), outer * Index(length) + index};
  }

  // Past `end`, a step of no elements.
  FN Step pack_before(Index end, const Cursor& cursor, Index index) const {
    Step found = step<PACK>(cursor, index);
    if (index >= end) found.count = 0;
    return found;
  }

  FN Pack load(const Step& step, Types types, int operand) const {
    return load_pack(step.at[operand], dim[0].stride[operand], step.count, types[operand]);
  }

  FN void store(const Step& step, Types types, int operand, const Pack& pack) const {
    store_pack(step.at[operand], dim[0].stride[operand], step.count, types[operand], pack);
  }
};

// A block's threads take neighbouring steps, ITEMS times over.
FN Index step_of_thread(int item = 0) { return (Index(blockIdx.x) * ITEMS + item) * THREADS + threadIdx.x; }
