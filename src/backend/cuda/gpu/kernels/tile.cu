// Elementwise work where the output runs along x and operand STAGED along y. That operand passes through
// shared memory a tile at a time, so that both are accessed in their own order.

struct Params {
  Types types;
  Cursor start;
  Nest plane, planes;
};

constexpr int TILE_Y = ITEMS * THREADS / TILE_X;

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
  auto address = [&](int k, u32 x, u32 y) { return corner.at[k] + x * along_x.stride[k] + y * along_y.stride[k]; };

  u64 staged[ITEMS];
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    u32 i = item * THREADS + threadIdx.x, x = i / TILE_Y, y = i % TILE_Y;
    staged[item] = x < width && y < height ? load(address(STAGED, x, y), p.types[STAGED]) : 0;
  }
#pragma unroll
  for (int item = 0; item < ITEMS; item++) {
    u32 i = item * THREADS + threadIdx.x;
    store(cell(i / TILE_Y, i % TILE_Y), CELL, staged[item]);
  }
  __syncthreads();
#pragma unroll(N == 2 ? ITEMS : 4)
  for (int item = 0; item < ITEMS; item++) {
    u32 i = item * THREADS + threadIdx.x, x = i % TILE_X, y = i / TILE_X;
    if (x >= width || y >= height) continue;
    u64 bits[N];
#pragma unroll
    for (int k = 1; k < N; k++) bits[k] = k == STAGED ? load(cell(x, y), CELL) : load(address(k, x, y), p.types[k]);
    store(address(0, x, y), p.types[0], evaluate(bits, p.types));
  }
}
