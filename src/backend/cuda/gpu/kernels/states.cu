// What a fold carries. A state starts empty, `take`s elements, is `close`d, and then `merge`s with others.

// Sums have 64 bits, so a thread's chain of float additions loses nothing that the result could hold.
#if FLOAT
typedef double Wide;
#else
typedef i64 Wide;
#endif

FN Wide add(Wide a, Wide b) { return FLOAT ? a + b : Wide(u64(a) + u64(b)); }

// What the operation needs to know at the end: a divisor or epsilon, and one switch.
struct Setting {
  double number;
  u64 flag;
};

struct Plain {
  FN void close() {}
};

struct Sum : Plain {
  Wide total = 0;
  FN void take(T x, Index) { total = add(total, x); }
  FN void merge(const Sum& other) { total = add(total, other.total); }
  FN Wide result(Setting) const { return total; }
};

struct Prod : Plain {
  T total = 1;
  FN void take(T x, Index) { total = times(total, x); }
  FN void merge(const Prod& other) { take(other.total, 0); }
  FN T result(Setting) const { return total; }
};

template <bool greatest>
struct Extreme : Plain {
  T best = FLOAT ? T(greatest ? -infinity() : infinity()) : T(greatest ? I64_MIN : ~I64_MIN);
  FN bool loses_to(T x) const { return (greatest ? x > best : x < best) || (x != x && best == best); }
  FN void take(T x, Index) { best = loses_to(x) ? x : best; }
  FN void merge(const Extreme& other) { take(other.best, 0); }
  FN T result(Setting) const { return best; }
};

template <bool greatest>
struct FirstExtreme : Extreme<greatest> {
  Index first = ~Index(0);
  FN void take(T x, Index position) {
    bool ties = x == this->best || (x != x && this->best != this->best);
    if (ties ? position < first : this->loses_to(x)) this->best = x, first = position;
  }
  FN void merge(const FirstExtreme& other) { take(other.best, other.first); }
  FN i64 result(Setting) const { return first; }
};

typedef Extreme<false> Min;
typedef Extreme<true> Max;
typedef FirstExtreme<false> ArgMin;
typedef FirstExtreme<true> ArgMax;
typedef Sum Dot, CumSum, Compact;

#if FLOAT
struct Mean : Sum {
  FN Wide result(Setting setting) const { return total / setting.number; }
};

struct Norm1 : Sum {
  FN void take(T x, Index) { total += x < 0 ? -x : x; }
};

struct Norm2 : Sum {
  FN void take(T x, Index) { total = fma(Wide(x), Wide(x), total); }
  FN Wide result(Setting) const { return sqrt(total); }
};

// Until it is closed, it sums distances from its first element, which is near enough to the mean not to cancel.
struct Variance {
  double mean = 0, distances = 0, squares = 0;
  Index count = 0;

  FN void take(T x, Index) {
    if (count++ == 0) mean = x;
    double distance = x - mean;
    distances += distance;
    squares = fma(distance, distance, squares);
  }

  FN void close() {
    if (count == 0) return;
    double shift = distances / count;
    mean += shift;
    squares -= distances * shift;
    if (squares < 0) squares = 0;
  }

  FN void merge(const Variance& other) {
    if (other.count == 0) return;
    if (count == 0) return void(*this = other);
    double gap = other.mean - mean, share = double(other.count) / (count + other.count);
    mean += gap * share;
    squares += other.squares + gap * gap * share * count;
    count += other.count;
  }

  FN Wide result(Setting setting) const {
    return setting.flag ? sqrt(squares / setting.number) : squares / setting.number;
  }
};

// The states of row operations end as a `scale` for `apply`, which maps each element.
struct Scale {
  T centre, factor;
};

struct LayerNorm : Variance {
  FN Scale scale(Setting setting) const { return {T(mean), T(1 / sqrt(squares / count + setting.number))}; }
  static FN T apply(Scale scale, T x, T weight, T bias) { return (x - scale.centre) * scale.factor * weight + bias; }
};

// The greatest element so far, and the sum of `exp(x - peak)`. The peak starts finite, so that -inf adds 0.
struct Softmax : Plain {
  T peak = sizeof(T) == 8 ? T(-1.7976931348623157e308) : T(-3.4028234663852886e38), total = 0;

  FN void join(T other_peak, T other_total) {
    T ratio = exp(-fabs(other_peak - peak));
    if (other_peak > peak) total = fma(total, ratio, other_total), peak = other_peak;
    else total = fma(other_total, ratio, total);
  }

  FN void take(T x, Index) { join(x, 1); }
  FN void merge(const Softmax& other) { join(other.peak, other.total); }
  // An infinite peak makes the whole row NaN, as `exp(inf - inf)` would.
  FN T sum() const { return total + (peak - peak); }
  FN Scale scale(Setting) const { return {peak, 1 / sum()}; }
  static FN T apply(Scale scale, T x, T, T) { return exp(x - scale.centre) * scale.factor; }
};

struct LogSoftmax : Softmax {
  FN Scale scale(Setting) const { return {peak, log(sum())}; }
  static FN T apply(Scale scale, T x, T, T) { return x - scale.centre - scale.factor; }
};
#else
// A hash of the elements and their positions. Each step of `scramble` can be undone, so one changed element always shows.
struct Digest : Sum {
  static FN u64 scramble(u64 x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }
  FN void take(T x, Index position) { total = add(total, scramble(u64(x) + scramble(position + 1))); }
};
#endif
