// Everything that folds lines of elements: reductions, row operations, scans and compaction.
//
// A power of two of threads, the lanes, share a line, and a block holds THREADS / lanes lines. A long line is also cut
// into parts, one for each blockIdx.y: a first launch leaves each part's state in `partials`, and a second merges them.
// The order of every addition depends only on the shapes, so results repeat exactly.

typedef OP State;
static_assert(sizeof(State) <= 32, "the host allows 32 bytes for each partial state");

enum Phase : u64 { Whole, Partial, Finish };

struct Params {
  Types types;
  Cursor start;
  Setting setting;
  // For compaction: the output's step, and how many elements it has.
  i64 out_step;
  u64 out_count;
  State* partials;
  u64 parts, part_steps;
  Phase phase;
  // `across`: neighbouring threads take neighbouring lines, not neighbours in one line.
  u64 lanes_log, across;
  Nest lines, line;
};

// The threads that share a line, as one of them sees it.
struct Team {
  u32 lanes, lane, spacing;
  Index line;
  bool active;
  Cursor origin;
  // The steps of this block's part. They are the same for all its threads, which must meet at every barrier.
  Index begin, end;

  FN Team(const Params& p) {
    u32 lanes_log = p.lanes_log, slots_log = THREADS_LOG - lanes_log, slots = 1 << slots_log;
    lanes = 1 << lanes_log;
    lane = p.across ? threadIdx.x >> slots_log : threadIdx.x & lanes - 1;
    spacing = p.across ? slots : 1;
    line = Index(blockIdx.x) * slots + (p.across ? threadIdx.x & slots - 1 : threadIdx.x >> lanes_log);
    active = line < p.lines.steps;
    origin = p.lines.step(p.start, line);
    begin = blockIdx.y * Index(p.part_steps);
    end = min(begin + p.part_steps, p.line.steps);
  }

  FN Step step(const Params& p, Index index) const { return p.line.pack_before(active ? end : 0, origin, index); }

  // Gives `mine` to the lane whose number differs in `bit`, and returns that lane's.
  template <class Any>
  FN Any exchange(Any mine, u32 bit) const {
    constexpr int WORDS = sizeof(Any) / 4;
    __shared__ u32 board[WORDS][THREADS];
    u32 words[WORDS], distance = bit * spacing;
    memcpy(words, &mine, sizeof mine);
    if (distance < 32) {
#pragma unroll
      for (int i = 0; i < WORDS; i++) words[i] = __shfl_xor_sync(~0u, words[i], distance);
    } else {
#pragma unroll
      for (int i = 0; i < WORDS; i++) board[i][threadIdx.x] = words[i];
      __syncthreads();
#pragma unroll
      for (int i = 0; i < WORDS; i++) words[i] = board[i][threadIdx.x ^ distance];
      __syncthreads();
    }
    memcpy(&mine, words, sizeof mine);
    return mine;
  }

  // Merges in the order of the lanes, so that all of them get the same bits.
  FN State merge_all(State state) const {
#pragma unroll 1
    for (u32 bit = 1; bit < lanes; bit *= 2) {
      State other = exchange(state, bit), later = lane & bit ? state : other;
      if (lane & bit) state = other;
      state.merge(later);
    }
    return state;
  }
};

FN T element(const Params& p, const Pack& pack, int operand, int i) {
  return read(pack.get(i, p.types[operand]), p.types[operand], p.types.compute());
}

FN State fold_part(const Params& p, const Team& team) {
  State state;
#pragma unroll 1
  for (Index index = team.begin + team.lane; index < team.end; index += team.lanes * ITEMS) {
    Step steps[ITEMS];
    Pack inputs[ITEMS], factors[ITEMS];
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
      steps[item] = team.step(p, index + item * team.lanes);
      inputs[item] = p.line.load(steps[item], p.types, 1);
#ifdef OP_Dot
      factors[item] = p.line.load(steps[item], p.types, 2);
#endif
    }
#pragma unroll
    for (int item = 0; item < ITEMS; item++) {
#pragma unroll
      for (int i = 0; i < PACK; i++) {
        T x = element(p, inputs[item], 1, i);
#ifdef OP_Dot
        x = times(x, element(p, factors[item], 2, i));
#endif
        if (i < steps[item].count) state.take(x, steps[item].position + i);
      }
    }
  }
  state.close();
  return state;
}

FN State merge_parts(const Params& p, const Team& team, u32 count) {
  State state;
#pragma unroll 1
  for (u32 part = team.lane; team.active && part < count; part += team.lanes)
    state.merge(p.partials[team.line * p.parts + part]);
  return state;
}

#if defined(OP_CumSum) || defined(OP_Compact)
constexpr bool SCAN = true;

// `before` holds the sum of the earlier parts. Each thread takes neighbouring packs.
FN void finish(const Params& p, const Team& team, State before) {
  constexpr int RUN = PACK > 1 ? 2 : ITEMS;
  Wide carry = before.total;
#pragma unroll 1
  for (Index base = team.begin; base < team.end; base += team.lanes * RUN) {
    Step steps[RUN];
    Pack inputs[RUN], sources[RUN];
#pragma unroll
    for (int item = 0; item < RUN; item++) {
      steps[item] = team.step(p, base + team.lane * RUN + item);
      inputs[item] = p.line.load(steps[item], p.types, 1);
#ifdef OP_Compact
      sources[item] = p.line.load(steps[item], p.types, 2);
#endif
    }
    // Elements past the end are zero.
    Wide total = 0, running = carry;
#pragma unroll
    for (int i = 0; i < RUN * PACK; i++) total = add(total, element(p, inputs[i / PACK], 1, i % PACK));
#pragma unroll 1
    for (u32 bit = 1; bit < team.lanes; bit *= 2) {
      Wide other = team.exchange(total, bit);
      if (team.lane & bit) running = add(running, other);
      total = add(total, other);
    }
    carry = add(carry, total);
#pragma unroll
    for (int item = 0; item < RUN; item++) {
      Pack out;
#pragma unroll
      for (int i = 0; i < PACK; i++) {
        T x = element(p, inputs[item], 1, i);
#ifdef OP_Compact
        if (x && running < p.out_count)
          store(p.start.at[0] + running * p.out_step, p.types[0], sources[item].get(i, p.types[2]));
#endif
        running = add(running, x);
        out.set(i, p.types[0], encode(running, p.types[0]));
      }
#ifdef OP_CumSum
      p.line.store(steps[item], p.types, 0, out);
#endif
    }
  }
#ifdef OP_Compact
  if (team.active && team.end == p.line.steps)
    for (u64 i = carry + team.lane; i < p.out_count; i += team.lanes) store(p.start.at[0] + i * p.out_step, p.types[0], 0);
#endif
}

#elif defined(OP_Softmax) || defined(OP_LogSoftmax) || defined(OP_LayerNorm)
constexpr bool SCAN = false;

// Reads the part again, which is usually still cached.
FN void finish(const Params& p, const Team& team, State state) {
  Scale scale = state.scale(p.setting);
#pragma unroll 1
  for (Index index = team.begin + team.lane; index < team.end; index += team.lanes) {
    Step step = team.step(p, index);
    Pack packs[N];
#pragma unroll
    for (int k = 1; k < N; k++) packs[k] = p.line.load(step, p.types, k);
#pragma unroll
    for (int i = 0; i < PACK; i++) {
      auto x = [&](int k) { return k < N ? element(p, packs[k], k, i) : T(0); };
      packs[0].set(i, p.types[0], encode(State::apply(scale, x(1), x(2), x(3)), p.types[0]));
    }
    p.line.store(step, p.types, 0, packs[0]);
  }
}

#else
constexpr bool SCAN = false;

FN void finish(const Params& p, const Team& team, State state) {
  if (!team.active || team.lane != 0) return;
  char* out = team.origin.at[0];
#ifdef OP_Dot
  if (p.setting.flag) state.take(decode(load(out, p.types[0]), p.types[0]), 0);
#endif
  store(out, p.types[0], encode(state.result(p.setting), p.types[0]));
}
#endif

FN void run(const Params& p) {
  Team team(p);
  State state;
  if (!SCAN || p.phase != Whole)
    state = team.merge_all(p.phase == Finish ? merge_parts(p, team, SCAN ? blockIdx.y : p.parts) : fold_part(p, team));
  if (p.phase != Partial) finish(p, team, state);
  else if (team.active && team.lane == 0) p.partials[team.line * p.parts + blockIdx.y] = state;
}
