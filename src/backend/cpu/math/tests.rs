use super::*;

/// Arguments of every magnitude, many where the functions bend, and both sides of each limit.
fn arguments<T: Real>(count: usize) -> Vec<T> {
    let least = T::with_bits(T::word(1));
    let greatest = T::with_bits(T::INFINITY.bits() - T::word(1));
    let mut edges = vec![least, T::TINY, greatest, T::INFINITY, T::ERF_LIMIT, T::ANGLE_LIMIT];
    edges.extend([0.0, 0.5, 1.0, 2.0, 3.0, f64::NAN].map(T::of));
    edges.extend(T::EXP_RANGE);
    edges.extend([least, T::TINY, greatest].map(|x| T::of(x.to_f64().ln())));
    let mut all = Vec::new();
    for edge in edges {
        let neighbours = [edge.bits() - T::word(1), edge.bits() + T::word(1)].map(T::with_bits);
        all.extend(neighbours.into_iter().filter(|x| !x.is_nan()).chain([edge]));
    }
    let (low, high) = (least.to_f64().log2(), greatest.to_f64().log2());
    for step in 1..=count {
        let spread = (step as f64 * 0.6180339887498949).fract();
        all.push(T::of((low + spread * (high - low)).exp2()));
        all.push(T::of((spread * 50.0 - 10.0).exp2()));
        all.push(T::of(spread * T::EXP_RANGE[0].to_f64()));
        all.push(T::of(spread * 7.0));
        all.push(T::of((spread * 8e4).round() * std::f64::consts::FRAC_PI_2));
    }
    all.iter().flat_map(|&x| [x, -x]).collect()
}

/// Checks `got` against `want`, to `ulps` units in the last place. Zeros and infinities must have the right sign.
#[track_caller]
fn assert_within<T: Real>(ulps: f64, got: T, want: f64, call: impl Fn() -> String) {
    let rounded = T::of(want);
    let is_right = if rounded.is_nan() {
        got.is_nan()
    } else if want == 0.0 || rounded.magnitude() == T::INFINITY {
        got.bits() == rounded.bits()
    } else {
        let size = rounded.magnitude().greater(T::TINY + T::TINY);
        let unit =
            T::with_bits(size.bits() >> T::FRACTION << T::FRACTION).to_f64() / (1u64 << T::FRACTION) as f64;
        (got.to_f64() - want).abs() <= ulps * unit
    };
    assert!(is_right, "{} is {:e}, not {want:e}", call(), got.to_f64());
}

fn or<T: Real>(quick: T, exact: impl FnOnce() -> T) -> T {
    if quick.is_nan() { exact() } else { quick }
}

/// Optimised builds can afford a much finer comb.
const EFFORT: usize = if cfg!(debug_assertions) { 1 } else { 200 };

fn functions_of_one<T: Real>() {
    type Case<T> = (&'static str, fn(T) -> T, fn(f64) -> f64);
    let cases: [Case<T>; 11] = [
        ("exp", exp, libm::exp),
        ("expm1", expm1, libm::expm1),
        ("tanh", tanh, libm::tanh),
        ("erf", erf, libm::erf),
        ("log", log, libm::log),
        ("log2", log2, libm::log2),
        ("log10", log10, libm::log10),
        ("log1p", log1p, libm::log1p),
        ("sin", |x| or(try_sin(x), || sin(x)), libm::sin),
        ("cos", |x| or(try_cos(x), || cos(x)), libm::cos),
        ("tan", |x| or(try_tan(x), || tan(x)), libm::tan),
    ];
    for x in arguments::<T>(2000 * EFFORT) {
        for (name, ours, reference) in cases {
            assert_within(4.0, ours(x), reference(x.to_f64()), || format!("{name}({:e})", x.to_f64()));
        }
    }
}

fn functions_of_two<T: Real>() {
    let arguments = arguments::<T>(10 + EFFORT);
    for &x in &arguments {
        for &y in &arguments {
            let (a, b) = (x.to_f64(), y.to_f64());
            let call = |name| move || format!("{name}({a:e}, {b:e})");
            assert_within(2.0, or(try_pow(x, y), || pow(x, y)), libm::pow(a, b), call("pow"));
            assert_within(3.0, or(try_atan2(x, y), || atan2(x, y)), libm::atan2(a, b), call("atan2"));
            assert_within(0.0, or(try_fmod(x, y), || fmod(x, y)), libm::fmod(a, b), call("fmod"));
        }
    }
}

fn exact_results<T: Real>() {
    for base in 1..200u64 {
        let powers = (1..60).map_while(|n| Some((n, base.checked_pow(n).filter(|p| p >> T::FRACTION == 0)?)));
        for (n, power) in powers {
            assert_eq!(try_pow(T::of(base as f64), T::of(n.into())).to_f64(), power as f64, "{base}^{n}");
        }
        assert_eq!(try_pow(T::of((base * base) as f64), T::of(1.5)).to_f64(), base.pow(3) as f64);
    }
    for n in -37..=37 {
        assert_eq!(log2(T::of(libm::ldexp(1.0, 3 * n))).to_f64(), f64::from(3 * n));
        assert_eq!(log10(T::of(format!("1e{n}").parse().unwrap())).to_f64(), f64::from(n));
    }
    let ones = [exp(T::ZERO), try_cos(T::ZERO), tanh(T::of(20.0)), erf(T::ERF_LIMIT), -expm1(-T::INFINITY)];
    assert_eq!(ones.map(T::to_f64), [1.0; 5]);
}

#[test]
fn functions_of_one_argument_agree_with_libm() {
    functions_of_one::<f32>();
    functions_of_one::<f64>();
}

#[test]
fn functions_of_two_arguments_agree_with_libm() {
    functions_of_two::<f32>();
    functions_of_two::<f64>();
}

#[test]
fn round_answers_are_exact() {
    exact_results::<f32>();
    exact_results::<f64>();
}

#[test]
fn activations_follow_their_formulas() {
    for x in arguments::<f32>(2000) {
        let a = f64::from(x);
        let inner = (2.0 / std::f64::consts::PI).sqrt() * (a + 0.044715 * a * a * a);
        let cases = [
            (gated(1.0, x), 1.0 / (1.0 + libm::exp(-a))),
            (gelu(x), 0.5 * a * (1.0 + libm::erf(a / 2f64.sqrt()))),
            (gelu_tanh(x), 0.5 * a * (1.0 + libm::tanh(inner))),
        ];
        for (got, want) in cases.map(|(got, want)| (f64::from(got), want)) {
            let is_same = got == want || (got.is_nan() && want.is_nan());
            assert!(is_same || (got - want).abs() < 3e-7 * (1.0 + want.abs()), "at {x}: {got}, not {want}");
        }
    }
}
