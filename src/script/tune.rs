//! The few optimizations that cannot change what a script means. Rhai's own optimizer has to stay off.
//!
//! - A literal array or range is built once, and not at each use.
//! - A call to a built-in function does not first look for a script function of that name. For a method, that
//!   search costs more than most views do.
//! - Where the host allows it, such a call is made [directly](super::direct).

use rhai::{Dynamic, Expr, FnCallExpr, FnCallHashes, Stmt, Token};

use super::direct::{Lowering, next_link};

pub(super) struct Tuner<'a> {
    /// Whether no script function can have this name.
    pub is_native: &'a dyn Fn(&str) -> bool,
    pub lowering: Option<Lowering<'a>>,
}

impl Tuner<'_> {
    pub fn block(&self, statements: &mut [Stmt]) {
        statements.iter_mut().for_each(|statement| self.statement(statement));
    }

    fn statement(&self, statement: &mut Stmt) {
        let flow = match statement {
            Stmt::If(flow, _) | Stmt::While(flow, _) | Stmt::Do(flow, ..) | Stmt::TryCatch(flow, _) => flow,
            Stmt::For(parts, _) => &mut parts.2,
            Stmt::Block(block) => return self.block(block.statements_mut()),
            Stmt::Var(parts, ..) => return self.expression(&mut parts.1),
            Stmt::Assignment(parts) => {
                self.parts(&mut parts.1.lhs);
                self.expression(&mut parts.1.rhs);
                if let Some(direct) =
                    self.lowering.as_ref().and_then(|lowering| lowering.assignment(statement))
                {
                    *statement = Stmt::Expr(direct.into());
                }
                return;
            }
            Stmt::FnCall(..) => {
                let Stmt::FnCall(call, position) = std::mem::take(statement) else { return };
                let mut call = Expr::FnCall(call, position);
                self.expression(&mut call);
                return *statement = match call {
                    Expr::FnCall(call, position) => Stmt::FnCall(call, position),
                    direct => Stmt::Expr(direct.into()),
                };
            }
            Stmt::Expr(value) | Stmt::Return(Some(value), ..) => return self.expression(value),
            Stmt::Switch(parts, _) => {
                return self.each(parts.1.expressions.iter_mut().map(|case| &mut case.rhs));
            }
            _ => return,
        };
        self.expression(&mut flow.expr);
        self.block(flow.body.statements_mut());
        self.block(flow.branch.statements_mut());
    }

    fn each<'e>(&self, expressions: impl IntoIterator<Item = &'e mut Expr>) {
        expressions.into_iter().for_each(|expression| self.expression(expression));
    }

    fn expression(&self, expression: &mut Expr) {
        self.parts(expression);
        if let Some(value) = constant(expression) {
            *expression = Expr::DynamicConstant(value.into(), expression.position());
        } else if let Some(direct) =
            self.lowering.as_ref().and_then(|lowering| lowering.expression(expression))
        {
            *expression = direct;
        }
    }

    /// Leaves the expression itself as it is, as the target of an assignment and the links of a chain need.
    fn parts(&self, expression: &mut Expr) {
        let has_next_link = next_link(expression).is_some();
        match expression {
            Expr::FnCall(call, _) | Expr::MethodCall(call, _) => self.call(call),
            Expr::Dot(pair, ..) | Expr::Index(pair, ..) => {
                self.expression(&mut pair.lhs);
                if has_next_link { self.parts(&mut pair.rhs) } else { self.expression(&mut pair.rhs) }
            }
            Expr::Array(items, _) | Expr::InterpolatedString(items, _) => self.each(items),
            Expr::And(items, _) | Expr::Or(items, _) | Expr::Coalesce(items, _) => {
                self.each(items.iter_mut())
            }
            Expr::Map(parts, _) => self.each(parts.0.iter_mut().map(|field| &mut field.1)),
            Expr::Stmt(block) => self.block(block.statements_mut()),
            _ => {}
        }
    }

    fn call(&self, call: &mut FnCallExpr) {
        self.each(&mut call.args);
        if call.namespace.is_empty() && (self.is_native)(&call.name) {
            call.hashes = FnCallHashes::from_native_only(call.hashes.native());
        }
    }
}

fn constant(expression: &Expr) -> Option<Dynamic> {
    let number = |item: &Expr| match item {
        Expr::IntegerConstant(number, _) => Some(Dynamic::from_int(*number)),
        Expr::FloatConstant(number, _) => Some(Dynamic::from_float(**number)),
        _ => None,
    };
    match expression {
        Expr::Array(items, _) => items.iter().map(number).collect::<Option<_>>().map(Dynamic::from_array),
        Expr::FnCall(call, _) if call.op_token == Some(Token::ExclusiveRange) => match call.args[..] {
            [Expr::IntegerConstant(start, _), Expr::IntegerConstant(end, _)] => Some((start..end).into()),
            [Expr::IntegerConstant(start, _), Expr::Unit(_)] => Some((start..i64::MAX).into()),
            [Expr::Unit(_), Expr::IntegerConstant(end, _)] => Some((0..end).into()),
            _ => None,
        },
        _ => None,
    }
}
