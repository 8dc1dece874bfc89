// The elementwise functions, named as in `MapOp`. Narrow integers are computed in 64 bits and wrap when stored.

FN T Add(T a, T b) { return plus(a, b); }
FN T Mul(T a, T b) { return times(a, b); }
FN T Sign(T a) { return (a > 0) - (a < 0); }
FN T Relu(T a) { return a < 0 ? 0 : a; }
FN T Maximum(T a, T b) { return a > b || a != a ? a : b; }
FN T Minimum(T a, T b) { return a < b || a != a ? a : b; }
FN T Clamp(T a, T b, T c) { return Minimum(c, Maximum(b, a)); }
FN T Addcmul(T a, T b, T c, T d) { return plus(a, times(times(d, b), c)); }
FN T Where(T a, T b, T c) { return a != 0 ? b : c; }
FN bool Eq(T a, T b) { return a == b; }
FN bool Ne(T a, T b) { return a != b; }
FN bool Lt(T a, T b) { return a < b; }
FN bool Le(T a, T b) { return a <= b; }

#if FLOAT
FN T Neg(T a) { return -a; }
FN T Abs(T a) { return fabs(a); }
FN T Sub(T a, T b) { return a - b; }
FN T AddScaled(T a, T b, T c) { return fma(b, c, a); }
FN T Div(T a, T b) { return a / b; }
FN T DivTrunc(T a, T b) { return trunc(a / b); }
FN T Fmod(T a, T b) { return fmod(a, b); }
FN T Pow(T a, T b) { return pow(a, b); }
FN T Reciprocal(T a) { return 1 / a; }
FN T Floor(T a) { return floor(a); }
FN T Ceil(T a) { return ceil(a); }
FN T Round(T a) { return rint(a); }
FN T Trunc(T a) { return trunc(a); }
FN T Sqrt(T a) { return sqrt(a); }
FN T Rsqrt(T a) { return 1 / sqrt(a); }
FN T Exp(T a) { return exp(a); }
FN T Expm1(T a) { return expm1(a); }
FN T Log(T a) { return log(a); }
FN T Log1p(T a) { return log1p(a); }
FN T Log2(T a) { return log2(a); }
FN T Log10(T a) { return log10(a); }
FN T Sin(T a) { return sin(a); }
FN T Cos(T a) { return cos(a); }
FN T Tan(T a) { return tan(a); }
FN T Tanh(T a) { return tanh(a); }
FN T Erf(T a) { return erf(a); }
FN T Atan2(T a, T b) { return atan2(a, b); }
FN T Sigmoid(T a) { return 1 / (1 + exp(-a)); }
FN T Silu(T a) { return a / (1 + exp(-a)); }
FN T Gelu(T a) { return a * T(0.5) * (1 + erf(a * T(0.70710678118654752440))); }
FN T GeluTanh(T a) { return T(0.5) * a * (1 + tanh(T(0.79788456080286535588) * (a + T(0.044715) * (a * a * a)))); }
FN T Lerp(T a, T b, T c) { return fabs(c) < T(0.5) ? fma(c, b - a, a) : fma(c - 1, b - a, b); }
FN T Addcdiv(T a, T b, T c, T d) { return a + d * b / c; }
FN T NanToNum(T a, T b, T c, T d) { return a != a ? b : a == infinity() ? c : a == -infinity() ? d : a; }
FN T TanhGrad(T a, T b) { return a * (1 - b * b); }
FN T SigmoidGrad(T a, T b) { return a * (1 - b) * b; }
FN T ReluGrad(T a, T b) { return b <= 0 ? 0 : a; }
FN bool IsInf(T a) { return fabs(a) == infinity(); }
FN bool IsFinite(T a) { return fabs(a) < infinity(); }

// From the exact remainder, as Python does, since the rounded quotient can lie on the wrong side of an integer.
FN T DivFloor(T a, T b) {
  if (b == 0) return a / b;
  T rest = fmod(a, b), quotient = (a - rest) / b;
  if (rest != 0 && (b < 0) != (rest < 0)) quotient -= 1;
  if (quotient == 0) return copysign(T(0), a / b);
  T whole = floor(quotient);
  return quotient - whole > T(0.5) ? whole + 1 : whole;
}
#else
FN T Neg(T a) { return -u64(a); }
FN T Abs(T a) { return a < 0 ? Neg(a) : a; }
FN T Sub(T a, T b) { return u64(a) - u64(b); }
FN T AddScaled(T a, T b, T c) { return plus(a, times(b, c)); }
FN T DivTrunc(T a, T b) { return b == 0 ? 0 : b == -1 ? Neg(a) : a / b; }
FN T Fmod(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }
FN T DivFloor(T a, T b) { return DivTrunc(a, b) - (Fmod(a, b) != 0 && (a < 0) != (b < 0)); }
FN bool Not(T a) { return a == 0; }
FN T BitNot(T a) { return ~a; }
FN T BitAnd(T a, T b) { return a & b; }
FN T BitOr(T a, T b) { return a | b; }
FN T BitXor(T a, T b) { return a ^ b; }
FN T Shl(T a, T b) { return u64(b) < 64 ? u64(a) << b : 0; }
FN T Shr(T a, T b) { return a >> (u64(b) < 64 ? b : 63); }

FN T Pow(T a, T b) {
  if (b < 0) return a == 1 || a == -1 ? (b & 1 ? a : 1) : 0;
  T power = 1;
  for (; b; b >>= 1, a = times(a, a))
    if (b & 1) power = times(power, a);
  return power;
}
#endif

FN T Remainder(T a, T b) {
  T rest = Fmod(a, b);
  return rest != 0 && (b < 0) != (rest < 0) ? rest + b : rest;
}

FN u64 result_bits(bool x, Types types) { return convert(x, Bool, types[0]); }
FN u64 result_bits(T x, Types types) {
  return convert(convert(bits_of(x), T_TYPE, types.compute()), types.compute(), types[0]);
}

// The output's bits from those of the arguments, which are operands 1 and up.
FN u64 evaluate(const u64 (&bits)[N], Types types) {
#ifdef OP_Copy
  return types[1] == Value ? bits[1] : convert(bits[1], types[1], types[0]);
#else
  auto x = [&](int k) { return read(bits[k], types[k], types.compute()); };
#if N == 2
  return result_bits(OP(x(1)), types);
#elif N == 3
  return result_bits(OP(x(1), x(2)), types);
#elif N == 4
  return result_bits(OP(x(1), x(2), x(3)), types);
#else
  return result_bits(OP(x(1), x(2), x(3), x(4)), types);
#endif
#endif
}
