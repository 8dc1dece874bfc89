//! Calls that go from the syntax tree straight to the catalogue.
//!
//! Rhai takes longer to find a function and copy its arguments than most calls on small tensors take to run. So
//! [`lower`] replaces each expression that can only mean a catalogue function with a piece of custom syntax, which
//! borrows its variables and constants. It must mean the same as the original, down to the order of evaluation.
//! Variables are read only when a call is made, so an expression that could assign to one is left to Rhai.

mod lower;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use rhai::{
    Array, Dynamic, Engine, EvalAltResult, EvalContext, Expr, Expression, ImmutableString, NativeCallContext,
    Position, Shared,
};
use smallvec::SmallVec;

use super::bind::{Caller, ScriptResult, Values, dispatch};
use super::catalog::Entry;
use super::{Host, ScriptTensor, write_back};
use crate::base::Site;
pub(super) use lower::{Lowering, next_link};

/// No script can spell it. Rhai compares it at every call, so it is short.
const SYNTAX: &str = "1";

/// What a piece of that syntax holds.
enum Node {
    Call(Call),
    /// `call` if the variable holds a tensor, and else the original.
    IfTensor {
        variable: Variable,
        call: Call,
        original: Expr,
    },
    /// An array literal of variables and constants, as sizes and lists of tensors are.
    Array(Vec<Argument>),
    /// Left to Rhai.
    Opaque(Expr),
}

struct Call {
    entries: &'static [Entry],
    style: Style,
    /// The arguments that take work, in the order of evaluation.
    computed: Vec<Shared<Node>>,
    arguments: Vec<Argument>,
    position: Position,
    site: Site,
}

#[derive(Clone, Copy)]
enum Style {
    Function,
    Subscript,
    /// Ours if an operand is a tensor, unless a string comes first. The commonest on two integers have a function,
    /// which may decline.
    Operator(Option<OnIntegers>),
}

type OnIntegers = fn(i64, i64) -> Option<Dynamic>;

enum Argument {
    Constant(Dynamic),
    Variable(Variable),
    Computed(usize),
}

#[derive(Clone)]
struct Variable {
    name: ImmutableString,
    /// Its place from the newest variable, which is 1, if the parser knew it.
    depth: Option<NonZeroUsize>,
    /// For Rhai to copy a value that cannot be borrowed.
    expression: Expr,
}

impl Variable {
    /// Rhai lets us only walk its variables: from the newest by name, or three times as fast from the oldest.
    /// `None` also where both would take longer than Rhai's own index and copy.
    #[inline]
    fn find<'a>(&self, context: &'a EvalContext) -> Option<&'a Dynamic> {
        const LONGEST_WALK: usize = 120;
        let scope = context.scope();
        let Some(depth) = self.depth.filter(|_| !context.global_runtime_state().always_search_scope) else {
            return scope.get(&self.name);
        };
        let (older, by_name) = (scope.len().checked_sub(depth.get())?, 3 * depth.get());
        match older.min(by_name) {
            LONGEST_WALK.. => None,
            _ if by_name < older => scope.get(&self.name),
            _ => scope.iter_raw().nth(older).map(|(_, _, value)| value),
        }
    }
}

pub(super) fn install(host: &Host, engine: &mut Engine) {
    let host = host.clone();
    let run = move |context: &mut EvalContext, _: &[Expression], state: &Dynamic| {
        state.read_lock::<Shared<Node>>().expect("only `lower` makes this syntax").evaluate(&host, context)
    };
    engine.register_custom_syntax_with_state_raw(SYNTAX, |_, _, _| Ok(None), false, run);
}

#[inline]
fn is_tensor(value: &Dynamic) -> bool {
    value.read_lock::<ScriptTensor>().is_some()
}

fn by_rhai(expression: &Expr, context: &mut EvalContext) -> ScriptResult {
    context.eval_expression_tree(&expression.into()).map(Dynamic::flatten)
}

impl Node {
    fn evaluate(&self, host: &Host, context: &mut EvalContext) -> ScriptResult {
        match self {
            Node::Call(call) => call.evaluate(host, context),
            Node::IfTensor { variable, call, original } => {
                // With nothing to compute, the variable is the first argument, and one search for it is enough.
                if call.computed.is_empty()
                    && let Some(result) = call.borrow_and_run(host, context, &[], true)
                {
                    result
                } else if variable.find(context).is_some_and(is_tensor) {
                    call.evaluate(host, context)
                } else {
                    by_rhai(original, context)
                }
            }
            Node::Array(items) => {
                let mut array = Array::with_capacity(items.len());
                for item in items {
                    array.push(item.copy(context, &mut [])?);
                }
                Ok(Dynamic::from_array(array))
            }
            Node::Opaque(original) => by_rhai(original, context),
        }
    }
}

impl Argument {
    #[inline]
    fn copy(&self, context: &mut EvalContext, computed: &mut [Dynamic]) -> ScriptResult {
        match self {
            Argument::Constant(value) => Ok(value.clone()),
            Argument::Variable(variable) => match variable.find(context) {
                Some(value) => Ok(value.flatten_clone()),
                None => by_rhai(&variable.expression, context),
            },
            Argument::Computed(at) => Ok(computed[*at].take()),
        }
    }
}

impl Call {
    fn evaluate(&self, host: &Host, context: &mut EvalContext) -> ScriptResult {
        let mut computed = SmallVec::<[Dynamic; 3]>::new();
        for node in &self.computed {
            computed.push(node.evaluate(host, context)?);
        }
        match self.borrow_and_run(host, context, &computed, false) {
            Some(result) => result,
            None => self.copy_and_run(host, context, &mut computed),
        }
    }

    #[inline(always)]
    fn borrow_and_run(
        &self,
        host: &Host,
        context: &EvalContext,
        computed: &[Dynamic],
        needs_tensor: bool,
    ) -> Option<ScriptResult> {
        let mut values = Values::new();
        for argument in &self.arguments {
            let value = match argument {
                Argument::Constant(value) => value,
                Argument::Variable(variable) => variable.find(context)?,
                Argument::Computed(at) => &computed[*at],
            };
            if (value.is_shared() || (needs_tensor && values.is_empty())) && !is_tensor(value) {
                return None;
            }
            values.push(value);
        }
        self.run(host, context, &values)
    }

    #[cold]
    fn placed(&self, mut error: Box<EvalAltResult>) -> Box<EvalAltResult> {
        if error.position().is_none() {
            error.set_position(self.position);
        }
        error
    }

    /// For captured variables, the names of dtypes, and operators that turn out to be Rhai's.
    #[inline(never)]
    fn copy_and_run(&self, host: &Host, context: &mut EvalContext, computed: &mut [Dynamic]) -> ScriptResult {
        let mut values = SmallVec::<[Dynamic; 4]>::new();
        for argument in &self.arguments {
            values.push(argument.copy(context, computed)?);
        }
        // A value that is still shared is locked by a call in progress, which Rhai reports.
        if !values.iter().any(Dynamic::is_shared)
            && let Some(result) = self.run(host, context, &values.iter().collect::<Values>())
        {
            return result;
        }
        let mut values: SmallVec<[_; 4]> = values.iter_mut().collect();
        context
            .call_native_fn_raw(self.entries[0].name, false, &mut values)
            .map_err(|error| self.placed(error))
    }

    /// `None` if the call is Rhai's.
    #[inline(always)]
    fn run(&self, host: &Host, context: &EvalContext, values: &[&Dynamic]) -> Option<ScriptResult> {
        match self.style {
            Style::Function => {}
            Style::Subscript => {
                if let Err(error) = write_back::refuse_property(values[1]) {
                    return Some(Err(self.placed(error)));
                }
            }
            Style::Operator(_) if !values[0].is_string() && values.iter().any(|value| is_tensor(value)) => {}
            Style::Operator(on_integers) => {
                return on_integers?(values[0].as_int().ok()?, values.get(1)?.as_int().ok()?).map(Ok);
            }
        }
        let (engine, state) = (context.engine(), context.global_runtime_state());
        let context = NativeCallContext::new_with_all_fields(engine, "", None, state, self.position);
        let caller = Caller { host, context: Some(&context), site: self.site };
        Some(dispatch(caller, self.entries, values).map_err(|error| self.placed(error)))
    }
}
