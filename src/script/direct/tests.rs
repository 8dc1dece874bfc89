use rhai::Expr;

use crate::script::{Ending, Host, Session, Source, Style};

const SETUP: &str = r#"
    let tick = zeros(1);
    let a = arange(6.0).view(2, 3); let b = ones(3); let n = 2; let x = 0.5; let text = "ab";
    let list = [3, 1, 2]; let map = #{ sum: || 7, T: 8 }; let nothing = ();
    const fixed = zeros(2);
"#;

const SCRIPTS: &[&str] = &[
    // Chains, and roots that turn out to be something else.
    "[a.t().sum(0)[1].item(), a.T[0], a[1][n], a[a > 2], a[\":, 1\"], a.shape, (a * b).sum(1), (n * a).abs()]",
    "[map.sum(), map.T, map[\"T\"], list[n], text[0], nothing?.sum(), x.exp(), (n - 5).abs(), max(n, 3)]",
    "list.sort(); sort(list); list[0] = 9; map[\"T\"] = 1; [list, map.T, take(n), n]",
    "[zeros([n, 3], #{ dtype: int8 }), a.to(float64), cat([b, b], 0).max(), a.sort().values, take(a)]",
    "a[0] = b * n; a[ix(1, n)] = 9; fixed[0] = 1; fixed.add_(1); [a, fixed]",
    // Operators.
    "[n + 1, n - x, n * n < 5, n >= 2, -n, !true, 7 / n, 7 % n, n ** 3, 1 << n, text + n, list + list, n < text]",
    "[-a, +a, !(a > 1), 1 / a, a @ b, a == a, a == (), n < a, (a > 1) & true]",
    // The order of evaluation, and variables that change on the way.
    "[(tick.add_(1) * 1).sub(tick.add_(1) * 1), tick.add_(1).clone() - tick.add_(1).clone()]",
    "[b.mul(tick.add_(1) * 1).sub(tick.add_(1) * 1), lerp(tick * 1, tick.add_(1) * 1, tick.add_(1) * 1)]",
    "b[tick.add_(1).long()] = tick.add_(1) * 5; b",
    "where(a > 1, b, { b = zeros(3); b + 5 })",
    "[n + { n = 10; 1 }, a.narrow(1, n - 9, { n = 1; n }), a.add({ a = b; 1 })]",
    "let f = || { n += 1; a = a * 2; n }; [a.narrow(1, n, 1), f.call() * n, a.sum(), b.add(n)]",
    "let a = 1; { let a = b; a.add_(1); } eval(\"let n = b\"); [a + 1, n + 1, n.sum()]",
    "fn exp(t) { 1 } fn twice() { this = this * 2 } b.twice(); a[0].twice(); [exp(a), a, b]",
    "let i = 0; let f = || { i += 1; 0 }; let q = [2, 3]; [a[i].add(f.call()), a.add({ i = 0; 0 })[i], a.view(q).add(q.pop())]",
    "fn f() { this + [this.pop()] } fn g() { this + { this = 5; 1 } } [list.f(), n.g()]",
    "let f = || { a = 5; 1 }; [a.max(f.call()), b[{ b = [7, 8]; 0 }]]",
    "a[0] = { a = [1, 2]; 9 }; a",
    // What Rhai has for any right operand, and closures in literals.
    "[\"sum: \" + a.sum(), text + b, (text + b).len(), (\"x\" + b).contains(\"1\"), ([|| 7] + [])[0].call()]",
    // Errors, and where they point.
    "a.view(4).t()",
    "a.t().view(-1)",
    "a.t().narrow(0, n * 9, 1)",
    "a.t(1, 2, 3, 4, 5)",
    "a.sum(#{ dims: 1 })",
    "a.add(missing)",
    "cat([a, missing])",
    "missing.t()",
    "a.typo",
    "a.typo; a[\"typo\"]",
    "a[5] = 1",
    "a[0] = text",
    "a + text",
    "list - n",
    "9223372036854775807 + n",
    "n / 0",
    "list[n + 5]",
    "list[a.dim() * 2]",
    "list[a.t().dim()][0]",
    "list[b.sum() + 0]",
    "if a.sum() { 1 }",
    "for i in a.dim() { }",
    "a.sum() && true",
    "a.unbind().map(|row| row + a)",
    "list.map(|item| b.add(list))",
    "let y = a.requires_grad_().exp(); y[0].mul_(2); y.sum().backward()",
];

fn outcome(host: Host, code: &str) -> String {
    let mut session = Session::new(&host);
    let script = session.compile(Source::new("test", &format!("{SETUP}{code}"))).unwrap();
    match session.run(&script) {
        Ok(Ending::Value(value)) => session.display(&value),
        Ok(other) => panic!("{other:?}"),
        Err(report) => report.render(Style::default()),
    }
}

#[test]
fn direct_calls_mean_what_rhai_would_make_of_them() {
    for code in SCRIPTS {
        let (direct, plain) = (outcome(Host::new().with_direct_calls(), code), outcome(Host::new(), code));
        assert!(direct == plain, "{code}\ngives\n{direct}\nand not\n{plain}");
    }
}

#[test]
fn a_closure_in_a_literal_outlives_its_script() {
    let mut session = Session::new(&Host::new().with_direct_calls());
    let mut run = |code| session.run(&session.compile(Source::new("test", code)).unwrap()).unwrap();
    run("let list = [|x| x + 1] + []; let map = #{ f: [|| 5] } + #{};");
    assert!(matches!(run("list[0].call(1) + map.f[0].call()"), Ending::Value(sum) if sum.as_int() == Ok(7)));
}

#[test]
fn a_variable_is_found_wherever_it_lies_among_many() {
    let lets: String = (0..400).map(|n| format!("let v{n} = full([], {n});")).collect();
    let code = format!("{lets} [v0.item(), v100.item(), v200.item(), (v200 + v399).item(), v390.item()]");
    assert_eq!(outcome(Host::new().with_direct_calls(), &code), "[0, 100, 200, 599, 390]");
}

#[test]
fn the_common_calls_are_direct() {
    let session = Session::new(&Host::new().with_direct_calls());
    for code in ["a + b", "a.t().sum(0)", "(a * 2).exp()", "a.T[i]", "zeros(3)", "exp(a)", "a[0] = 1"] {
        let script = session.compile(Source::new("test", code)).unwrap();
        let is_direct =
            matches!(script.ast.statements(), [rhai::Stmt::Expr(call)] if matches!(**call, Expr::Custom(..)));
        assert!(is_direct, "{code}");
    }
}
