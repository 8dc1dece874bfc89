// A merge sort of each row, on operands [values, positions, input].
//
// `SortTiles` sorts pieces of up to TILE elements in shared memory, and each launch of `MergeRuns` halves the number of
// sorted runs. A run keeps only its first `keep` items. The launch that leaves one run writes the outputs.

constexpr int TILE = THREADS * ITEMS;

struct Params {
  Types types;
  Cursor start;
  u64 descending, keep;
  // How many of a row's elements each of this launch's runs stands for, and how many runs that makes.
  u64 span, runs;
  // Runs lie `pitch` items to a row, at multiples of `min(span, keep)`.
  char *from, *to;
  u64 pitch;
  Nest rows, row;
};

// A key that orders as an unsigned integer, and a position that breaks ties, so no two items are equal.
#if ITEM_SIZE == 8
struct Item {
  u64 both;
  static FN Item of(u64 key, u64 position) { return {key << 32 | u32(position)}; }
  FN Index position() const { return u32(both); }
  FN bool operator<(Item other) const { return both < other.both; }
};
#else
struct __align__(16) Item {
  u64 key, place;
  static FN Item of(u64 key, u64 position) { return {key, position}; }
  FN Index position() const { return place; }
  FN bool operator<(Item other) const { return key < other.key || (key == other.key && place < other.place); }
};
#endif

FN Item padding() { return Item::of(~0ull, ~0ull); }

FN u64 key_of(T x) {
  if (!FLOAT) return u64(x) + (ITEM_SIZE == 8 ? 1ull << 31 : 1ull << 63);
  constexpr u64 SIGN = 1ull << 8 * sizeof(T) - 1, ALL = SIGN * 2 - 1;
  u64 bits = bits_of(x);
  return x != x ? ALL : x == 0 ? SIGN : bits & SIGN ? ALL - bits : bits | SIGN;
}

// A gap after each thread's items keeps them in different banks.
FN Item& shared_item(u32 i) {
  __shared__ Item items[TILE + THREADS];
  return items[i + i / ITEMS];
}

// How many of the first `count` items of the merge of two runs come from the first.
template <class Int, class A, class B>
FN Int split(A a, Int a_len, B b, Int b_len, Int count) {
  Int low = count > b_len ? count - b_len : 0, high = min(count, a_len);
  while (low < high) {
    Int middle = (low + high) / 2;
    if (b(count - 1 - middle) < a(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

// Merges the neighbouring runs that start at `a` and `b` in shared memory. The threads from `a / ITEMS` on share the work.
FN void merge_in_place(u32 a, u32 b, u32 end) {
  u32 first = threadIdx.x * ITEMS, skipped = min(first, end) - a, a_end = b;
  u32 from_a = split([&](u32 i) { return shared_item(a + i); }, b - a, [&](u32 i) { return shared_item(b + i); }, end - b, skipped);
  a += from_a;
  b += skipped - from_a;
  Item merged[ITEMS], left = a < a_end ? shared_item(a) : padding(), right = b < end ? shared_item(b) : padding();
#pragma unroll
  for (int i = 0; i < ITEMS; i++) {
    bool takes_right = right < left;
    merged[i] = takes_right ? right : left;
    u32 next = takes_right ? ++b : ++a;
    Item item = next < (takes_right ? end : a_end) ? shared_item(next) : padding();
    if (takes_right) right = item;
    else left = item;
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; i++) shared_item(first + i) = merged[i];
  __syncthreads();
}

// The number of items in a run that stands for `span` elements.
FN u64 run_length(const Params& p, u64 span, u64 run) {
  return run * span < p.row.steps ? min(min(span, p.keep), p.row.steps - run * span) : 0;
}

FN void emit(const Params& p, Index row, u64 run, u64 rank, Item item) {
  if (p.runs > 1) {
    ((Item*)p.to)[row * p.pitch + run * min(p.span, p.keep) + rank] = item;
    return;
  }
  // The value is read again, because its key has lost the sign of a zero and the bits of a NaN.
  Cursor origin = p.rows.step(p.start, row), out = p.row.step(origin, rank);
  store(out.at[0], p.types[0], load(p.row.step(origin, item.position()).at[2], p.types[2]));
  *(i64*)out.at[1] = item.position();
}

// `span` is a power of two from ITEMS to TILE, so a block may hold several short rows.
FN void SortTiles(const Params& p) {
  u32 span = p.span, span_log = 31 - __clz(span);
  auto for_each_item = [&](auto visit) {
#pragma unroll(FIXED_TYPES ? 4 : 1)
    for (int item = 0; item < ITEMS; item++) {
      u32 i = item * THREADS + threadIdx.x;
      u64 piece = u64(blockIdx.x) * TILE + i >> span_log, row = p.runs == 1 ? piece : blockIdx.x / u32(p.runs);
      visit(i, row, piece - row * p.runs, i & span - 1);
    }
  };
  for_each_item([&](u32 i, u64 row, u64 run, u32 rank) {
    u64 position = run * span + rank;
    Item item = padding();
    if (row < p.rows.steps && position < p.row.steps) {
      u64 key = key_of(decode(load(p.row.step(p.rows.step(p.start, row), position).at[2], p.types[2]), p.types[2]));
      item = Item::of(p.descending ? ~key : key, position);
    }
    shared_item(i) = item;
  });
  __syncthreads();

  u32 first = threadIdx.x * ITEMS;
  Item mine[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; i++) mine[i] = shared_item(first + i);
#pragma unroll
  for (int round = 0; round < ITEMS; round++) {
#pragma unroll
    for (int i = round % 2; i + 1 < ITEMS; i += 2) {
      Item a = mine[i], b = mine[i + 1];
      if (b < a) mine[i] = b, mine[i + 1] = a;
    }
  }
#pragma unroll
  for (int i = 0; i < ITEMS; i++) shared_item(first + i) = mine[i];
  __syncthreads();
#pragma unroll 1
  for (u32 sorted = ITEMS; sorted < span; sorted *= 2) {
    u32 start = first & -(2 * sorted);
    merge_in_place(start, start + sorted, start + 2 * sorted);
  }

  for_each_item([&](u32 i, u64 row, u64 run, u32 rank) {
    if (row < p.rows.steps && rank < run_length(p, span, run)) emit(p, row, run, rank, shared_item(i));
  });
}

// Each block makes TILE items of one new run.
FN void MergeRuns(const Params& p) {
  u32 tiles = (min(p.span, p.keep) + TILE - 1) / TILE, row = blockIdx.x / tiles / u32(p.runs);
  u64 run = blockIdx.x / tiles % u32(p.runs), half = p.span / 2, length = run_length(p, p.span, run);
  u64 begin = u64(blockIdx.x % tiles) * TILE, end = min(begin + TILE, length);
  if (begin >= length) return;

  const Item *a = (const Item*)p.from + row * p.pitch + 2 * run * min(half, p.keep), *b = a + min(half, p.keep);
  __shared__ u64 from_a[2];
  if (threadIdx.x < 2)
    from_a[threadIdx.x] = split([&](u64 i) { return a[i]; }, run_length(p, half, 2 * run), [&](u64 i) { return b[i]; },
                                run_length(p, half, 2 * run + 1), threadIdx.x ? end : begin);
  __syncthreads();
  u32 count = end - begin, a_count = from_a[1] - from_a[0];
  a += from_a[0];
  b += begin - from_a[0];
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    u32 i = item * THREADS + threadIdx.x;
    if (i < count) shared_item(i) = *(i < a_count ? a + i : b + (i - a_count));
  }
  __syncthreads();
  merge_in_place(0, a_count, count);
#pragma unroll 2
  for (u32 i = threadIdx.x; i < count; i += THREADS) emit(p, row, run, begin + i, shared_item(i));
}

FN void run(const Params& p) { OP(p); }
