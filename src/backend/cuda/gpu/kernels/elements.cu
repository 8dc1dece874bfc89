// Elements of every dtype: loading, storing and converting them. Includes nothing, so it needs no toolkit headers.
//
// Note [Variants]. `Variant::source` puts these in front of each template:
//   T            the type computed in: i64 for all integers and bool, float or double
//   FLOAT        whether T is a float
//   OP           the operation, a name that the template defines
//   N            the number of operands; the output is the first
//   FIXED_TYPES  the operands' dtypes, or 0 to read them from the parameters. A small launch does the latter, so that
//                one compilation serves many dtypes; a large one lets the compiler drop every `switch` on a dtype.
//   EXOTIC       whether the dtypes that tensh does not compute in can occur
//   PACK         how many neighbouring elements a thread moves at once, in at most 16 bytes
//   ITEMS        how many packs a thread has in flight
//   Index        counts steps: u32 below 2^31, else u64. Byte offsets always have 64 bits.
// A template defines `Params`, made of 8-byte fields, and `run`, which blocks of THREADS threads execute.

#define FN __device__ __forceinline__
#if FIXED_TYPES
#define CONVERSION FN
#else
#define CONVERSION __device__ __noinline__
#endif

// One dtype for each operand. `Value` marks a number that travels in place of the operand's address.
struct Types {
  u64 codes;
  FN DType operator[](int operand) const { return DType((FIXED_TYPES ? FIXED_TYPES : codes) >> 8 * operand & 255); }
  FN DType compute() const { return (*this)[7]; }
};

FN int size_of(DType type) { return 1 << (SIZE_LOGS >> 2 * type & 3); }
FN bool is_float(DType type) { return FLOAT_TYPES >> type & 1; }

FN u64 load(const char* at, DType type) {
  if (type == Value) return u64(at);
  switch (size_of(type)) {
    case 1: return *(const u8*)at;
    case 2: return *(const u16*)at;
    case 4: return *(const u32*)at;
    default: return *(const u64*)at;
  }
}

FN void store(char* at, DType type, u64 bits) {
  switch (size_of(type)) {
    case 1: *(u8*)at = bits; break;
    case 2: *(u16*)at = bits; break;
    case 4: *(u32*)at = bits; break;
    default: *(u64*)at = bits;
  }
}

// Up to PACK elements, as they would lie in memory.
struct Pack {
  struct __align__(16) Words { u32 at[4]; } words = {};

  FN u64 get(int i, DType type) const {
    const u32* at = words.at;
    if (PACK == 1 || type == Value) return at[0] | u64(at[1]) << 32;
    int size = size_of(type);
    if (size == 8) return at[2 * i] | u64(at[2 * i + 1]) << 32;
    return at[i * size / 4] >> 8 * (i * size % 4) & ~0u >> (32 - 8 * size);
  }

  // Each element is set at most once, to bits that fit its dtype.
  FN void set(int i, DType type, u64 bits) {
    int size = PACK == 1 || type == Value ? 8 : size_of(type);
    if (size == 8) words.at[2 * i] = bits, words.at[2 * i + 1] = bits >> 32;
    else words.at[i * size / 4] |= u32(bits) << 8 * (i * size % 4);
  }
};

FN bool is_one_access(const char* at, i64 step, int count, DType type) {
  return PACK > 1 && count == PACK && step == size_of(type) && u64(at) % (PACK * size_of(type)) == 0;
}

// `count` elements, `step` bytes apart.
FN Pack load_pack(const char* at, i64 step, int count, DType type) {
  Pack pack;
  if (type == Value) {
    pack.set(0, type, u64(at));
  } else if (is_one_access(at, step, count, type)) {
    int bytes = PACK * size_of(type);
    if (bytes == 16) pack.words = *(const Pack::Words*)at;
    else pack.set(0, U64, load(at, bytes == 8 ? U64 : bytes == 4 ? U32 : U16));
  } else {
#pragma unroll
    for (int i = 0; i < PACK; i++)
      if (i < count) pack.set(i, type, load(at + i * step, type));
  }
  return pack;
}

FN void store_pack(char* at, i64 step, int count, DType type, const Pack& pack) {
  if (is_one_access(at, step, count, type)) {
    int bytes = PACK * size_of(type);
    if (bytes == 16) *(Pack::Words*)at = pack.words;
    else store(at, bytes == 8 ? U64 : bytes == 4 ? U32 : U16, pack.get(0, U64));
  } else {
#pragma unroll
    for (int i = 0; i < PACK; i++)
      if (i < count) store(at + i * step, type, pack.get(i, type));
  }
}

// Conversions, bit for bit those of `Scalar::to_bits` and `Scalar::from_bits`, apart from a NaN's payload.

constexpr i64 I64_MIN = -0x7fffffffffffffffLL - 1;
FN float infinity() { return __uint_as_float(0x7f800000); }
FN float not_a_number() { return __uint_as_float(0x7fc00000); }

#if EXOTIC
struct Float8 {
  int mantissa, bias, greatest;
  bool unsigned_zero;
  FN Float8(DType type)
      : mantissa(type == F8E4M3Fn || type == F8E4M3Fnuz ? 3 : 2),
        bias(type == F8E4M3Fn ? 7 : type == F8E4M3Fnuz ? 8 : type == F8E5M2 ? 15 : 16),
        greatest(type == F8E4M3Fn ? 0x7e : type == F8E5M2 ? 0x7b : 0x7f),
        unsigned_zero(type == F8E4M3Fnuz || type == F8E5M2Fnuz) {}
};

FN float power_of_two(int exponent) { return __uint_as_float(exponent + 127 << 23); }

FN float decode_float8(u32 byte, DType type) {
  if (type == F8E8M0Fnu) return byte == 0xff ? not_a_number() : __uint_as_float(byte ? byte << 23 : 0x400000);
  Float8 format(type);
  int code = byte & 0x7f, exponent = code >> format.mantissa, one = 1 << format.mantissa;
  float magnitude = (code % one + (exponent ? one : 0)) * power_of_two(max(exponent, 1) - format.bias - format.mantissa);
  if (type == F8E5M2 && code == 0x7c) magnitude = infinity();
  else if (code > format.greatest || (byte == 0x80 && format.unsigned_zero)) return not_a_number();
  return byte & 0x80 ? -magnitude : magnitude;
}

FN u32 encode_float8(float x, DType type) {
  u32 bits = __float_as_uint(x);
  if (type == F8E8M0Fnu) {
    u32 exponent = bits >> 23 & 0xff, fraction = bits & 0x7fffff;
    return min(exponent + (fraction > 0x400000 || (fraction == 0x400000 && exponent > 0)), 0xffu);
  }
  Float8 format(type);
  u32 sign = bits >> 24 & 0x80, nan = format.unsigned_zero ? 0x80 : sign | 0x7f;
  if (x != x) return nan;
  float magnitude = fminf(fabsf(x), 1e9f);
  int exponent = max(int(__float_as_uint(magnitude) >> 23) - 127, 1 - format.bias);
  int code = (exponent + format.bias - 1 << format.mantissa) + __float2int_rn(magnitude * power_of_two(format.mantissa - exponent));
  if (code == 0 && format.unsigned_zero) return 0;
  if (code <= format.greatest) return sign | code;
  return type == F8E5M2 ? sign | 0x7c : type == F8E4M3Fn ? sign | format.greatest : nan;
}
#endif

FN i64 decode_integer(u64 bits, DType type) {
  switch (type) {
    case Bool: return bits != 0;
    case I8: return (signed char)bits;
    case I16: return short(bits);
    case I32: return int(bits);
    default: return bits;
  }
}

// Of every float but F64.
FN float decode_float(u32 bits, DType type) {
  if (type == F16) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(u16(bits)));
    return x;
  }
#if EXOTIC
  if (size_of(type) == 1) return decode_float8(bits, type);
#endif
  return __uint_as_float(type == BF16 ? bits << 16 : bits);
}

FN u32 encode_float(float x, DType type) {
  u32 bits = __float_as_uint(x);
  if (type == F16) {
    u16 half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
    return half;
  }
  if (type == BF16) return x != x ? 0x7fc0 : bits + 0x7fff + (bits >> 16 & 1) >> 16;
#if EXOTIC
  if (size_of(type) == 1) return encode_float8(x, type);
#endif
  return bits;
}

FN u64 wrap(i64 x, DType type) { return x & ~0ull >> (64 - 8 * size_of(type)); }

FN u64 encode(i64 x, DType type) {
  if (type == Bool) return x != 0;
  if (type == F64) return __double_as_longlong(double(x));
  return is_float(type) ? encode_float(float(x), type) : wrap(x, type);
}

// Out of range, the result is what x86 gives.
template <class Real>
FN u64 encode(Real x, DType type) {
  if (type == Bool) return x != 0;
  if (type == F64) return __double_as_longlong(x);
  if (is_float(type)) return encode_float(float(x), type);
  if (EXOTIC && type == U64 && x >= 0) return u64(x);
  if (type == I8 || type == I16 || type == I32) return wrap(fabs(x) < Real(0x1p31) ? int(x) : -0x7fffffff - 1, type);
  return wrap(fabs(x) < Real(0x1p63) ? i64(x) : I64_MIN, type);
}

CONVERSION u64 convert_unlike(u64 bits, DType from, DType to) {
  if (from == F64) return encode(__longlong_as_double(bits), to);
  if (is_float(from)) return encode(decode_float(bits, from), to);
  if (EXOTIC && from == U64 && i64(bits) < 0 && is_float(to)) return encode(double(bits), to);
  return encode(decode_integer(bits, from), to);
}

FN u64 convert(u64 bits, DType from, DType to) { return from == to ? bits : convert_unlike(bits, from, to); }

// A T's own dtype, bits and value.
constexpr DType T_TYPE = !FLOAT ? I64 : sizeof(T) == 8 ? F64 : F32;
FN u64 bits_of(T x) { return encode(x, T_TYPE); }

// For a dtype that is computed in T.
FN T decode(u64 bits, DType type) {
  if (!FLOAT) return decode_integer(bits, type);
  return sizeof(T) == 8 ? T(__longlong_as_double(bits)) : T(decode_float(bits, type));
}

// An operand's element, converted to the dtype computed in.
FN T read(u64 bits, DType type, DType compute) {
  return type == Value ? decode(bits, T_TYPE) : decode(convert(bits, type, compute), compute);
}

// Integer arithmetic is done unsigned, where wrapping is defined.
FN T plus(T a, T b) { return FLOAT ? a + b : T(u64(a) + u64(b)); }
FN T times(T a, T b) { return FLOAT ? a * b : T(u64(a) * u64(b)); }
