// Elementwise work where the output runs along x and operand STAGED along y. That operand passes through
// shared memory a tile at a time, so that both are accessed in their own order.

struct Params {
  Types types;
  Cursor start;
  Nest plane, planes;
};

constexpr int TILE_Y = ITEMS * THREADS / TILE_X;

// A thread's way through the tile, when neighbouring threads go along a side of SIDE elements. Both that and THREADS
// are powers of two, so each item lies a constant distance from the thread's first, and costs little arithmetic.
template <int SIDE>
struct Path {
  const Dim &near, &far;
  int along = threadIdx.x % SIDE, across = threadIdx.x / SIDE, room_along, room_across;
  Cursor first;

  FN Path(Cursor corner, const Dim& near, const Dim& far, int length, int breadth)
      : near(near), far(far), room_along(length - along), room_across(breadth - across), first(corner) {
    first.move(near, along);
    first.move(far, across);
  }

  static FN int further_along(int item) { return item * THREADS % SIDE; }
  static FN int further_across(int item) { return item * THREADS / SIDE; }
  FN bool has(int item) const { return further_along(item) < room_along && further_across(item) < room_across; }
  FN char* address(int k, int item) const {
    return first.at[k] + further_along(item) * near.stride[k] + further_across(item) * far.stride[k];
  }
};

FN void run(const Params& p) {
  // One spare column keeps a column's elements in different banks.
  __shared__ u64 memory[TILE_Y * (TILE_X + 1) / (STAGED_SIZE == 8 ? 1 : 2)];
  auto cell = [&](int x, int y) { return (char*)memory + (y * (TILE_X + 1) + x) * (STAGED_SIZE == 8 ? 8 : 4); };
  constexpr DType CELL = STAGED_SIZE == 8 ? U64 : U32;

  const Dim &along_x = p.plane.dim[0], &along_y = p.plane.dim[1];
  u32 columns = (along_x.size + TILE_X - 1) / TILE_X, rows = (along_y.size + TILE_Y - 1) / TILE_Y;
  Index left = Index(blockIdx.x % columns) * TILE_X, top = Index(blockIdx.x / columns % rows) * TILE_Y;
  int width = min(u64(TILE_X), along_x.size - left), height = min(u64(TILE_Y), along_y.size - top);
  Cursor corner = p.planes.step(p.start, blockIdx.x / columns / rows);
  corner.move(along_x, left);
  corner.move(along_y, top);

  Path<TILE_Y> in(corner, along_y, along_x, height, width);
  u64 staged[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; item++)
    staged[item] = in.has(item) ? load(in.address(STAGED, item), p.types[STAGED]) : 0;
#pragma unroll
  for (int item = 0; item < ITEMS; item++)
    store(cell(in.across + in.further_across(item), in.along + in.further_along(item)), CELL, staged[item]);
  __syncthreads();

  Path<TILE_X> out(corner, along_x, along_y, width, height);
#pragma unroll(N == 2 ? ITEMS : 4)
  for (int item = 0; item < ITEMS; item++) {
    if (!out.has(item)) continue;
    char* mine = cell(out.along + out.further_along(item), out.across + out.further_across(item));
    u64 bits[N];
#pragma unroll
    for (int k = 1; k < N; k++) bits[k] = k == STAGED ? load(mine, CELL) : load(out.address(k, item), p.types[k]);
    store(out.address(0, item), p.types[0], evaluate(bits, p.types));
  }
}
