//! Finds the expressions that can be direct calls. Their parts have been through here already.

use rhai::{ASTFlags, CustomExpr, Dynamic, Expr, FnCallExpr, Position, Shared, Stmt, StmtBlock};

use super::{Argument, Call, Node, OnIntegers, SYNTAX, Style, Variable};
use crate::script::bind::{Param, Types};
use crate::script::catalog::{Catalog, Entry};
use crate::script::register::most_arguments;
use crate::script::source::site_of;
use crate::script::value::as_number;

const OTHER_OBJECTS: Types = Types::STORAGE.or(Types::POINTER).or(Types::ALLOCATOR);

pub(in crate::script) struct Lowering<'a> {
    /// The script's name in Rhai.
    pub source: &'a str,
    /// Whether no script function can have this name.
    pub is_native: &'a dyn Fn(&str) -> bool,
}

/// An argument before it has its place in a call.
enum Operand {
    Constant(Dynamic),
    Variable(Variable),
    Node(Shared<Node>),
}

/// What makes a value a tensor.
enum Proof {
    Always,
    /// This variable holding one.
    Variable(Variable),
}

impl Lowering<'_> {
    /// A replacement for a function call, an operator, or a whole chain.
    pub fn expression(&self, original: &Expr) -> Option<Expr> {
        let node = match original {
            Expr::FnCall(call, position) => self.function(call, *position, original)?,
            Expr::Dot(pair, ..) | Expr::Index(pair, ..) => {
                let root = Operand::of(&pair.lhs)?;
                guarded(root.proof()?, self.chain(root, original)?, || original.clone())
            }
            _ => return None,
        };
        Some(as_syntax(node, original.position()))
    }

    /// A replacement for `variable[index] = value`.
    pub fn assignment(&self, original: &Stmt) -> Option<Expr> {
        let Stmt::Assignment(parts) = original else { return None };
        let target @ Expr::Index(pair, _, position) = &parts.1.lhs else { return None };
        if parts.0.is_op_assignment() || next_link(target).is_some() {
            return None;
        }
        let operands = Operand::all([&pair.lhs, &pair.rhs, &parts.1.rhs])?;
        let proof = operands[0].proof()?;
        let entries = Catalog::get().named("[]=");
        let call = self.call(entries, Style::Subscript, *position, operands, [2, 1, 0].into_iter());
        let block = || Expr::Stmt(StmtBlock::new([original.clone()], Position::NONE, Position::NONE).into());
        Some(as_syntax(guarded(proof, call, block), original.position()))
    }

    fn function(&self, call: &FnCallExpr, position: Position, original: &Expr) -> Option<Node> {
        if !call.namespace.is_empty() || call.capture_parent_scope {
            return None;
        }
        let count = call.args.len();
        if is_operator(call) {
            // `==` and `!=` leave more operands to Rhai, even beside a tensor.
            let entries = Catalog::get().named(&call.name);
            if entries.is_empty() || matches!(&*call.name, "==" | "!=") {
                return None;
            }
            let (style, operands) = (Style::Operator(on_integers(&call.name)), Operand::all(&call.args)?);
            return Some(Node::Call(self.call(entries, style, position, operands, 0..count)));
        }
        let (entries, operands) = (self.entries(&call.name, count)?, Operand::all(&call.args)?);
        let proof = if is_ours_alone(entries) { Proof::Always } else { operands.first()?.proof()? };
        let call = self.call(entries, Style::Function, position, operands, 0..count);
        Some(guarded(proof, call, || original.clone()))
    }

    /// The calls of a chain whose root is a tensor, if each but the last returns another.
    fn chain(&self, root: Operand, head: &Expr) -> Option<Call> {
        let (mut receiver, mut link, mut busy_links) = (root, head, 0);
        loop {
            let (Expr::Dot(pair, _, at) | Expr::Index(pair, _, at)) = link else { return None };
            let (step, next) = next_link(link).map_or((&pair.rhs, None), |(step, next)| (step, Some(next)));
            let (entries, style, position, arguments) = match (link, step) {
                (Expr::Index(..), index) => {
                    (Catalog::get().named("[]"), Style::Subscript, at, std::slice::from_ref(index))
                }
                (_, Expr::MethodCall(call, at)) => {
                    (self.entries(&call.name, call.args.len() + 1)?, Style::Function, at, &call.args[..])
                }
                (_, Expr::Property(names, at)) => (property(&names.2)?, Style::Function, at, &[][..]),
                _ => return None,
            };
            let operands: Vec<_> = [receiver].into_iter().chain(Operand::all(arguments)?).collect();
            // Rhai evaluates every link's arguments from left to right, and then the root. Nested calls take the links
            // from right to left, which comes to the same if only one link's arguments take work.
            busy_links +=
                usize::from(operands[1..].iter().any(|operand| matches!(operand, Operand::Node(_))));
            let order = (1..operands.len()).chain([0]);
            let call = self.call(entries, style, *position, operands, order);
            match next {
                _ if busy_links > 1 => return None,
                None => return Some(call),
                Some(_) if !returns_tensor(entries) => return None,
                Some(next) => (receiver, link) = (Operand::Node(Node::Call(call).into()), next),
            }
        }
    }

    /// The entries that Rhai would call by this name with a tensor first. A closure may need to lock what we borrow.
    fn entries(&self, name: &str, count: usize) -> Option<&'static [Entry]> {
        let entries = Catalog::get().named(name);
        let takes_closure = || parameter_types(entries, ..).any(|types| types.has(Types::CLOSURE));
        ((self.is_native)(name) && count <= most_arguments(entries) && !takes_closure()).then_some(entries)
    }

    fn call(
        &self,
        entries: &'static [Entry],
        style: Style,
        position: Position,
        operands: Vec<Operand>,
        order: impl Iterator<Item = usize>,
    ) -> Call {
        let mut computed = Vec::new();
        let mut arguments: Vec<_> = operands.iter().map(|_| Argument::Computed(0)).collect();
        for at in order {
            arguments[at] = operands[at].as_leaf().unwrap_or_else(|node| {
                computed.push(node);
                Argument::Computed(computed.len() - 1)
            });
        }
        let site = site_of(Some(self.source), position);
        Call { entries, style, computed, arguments, position, site }
    }
}

/// The step that this link of a chain takes, and the link after it, if there is one.
pub(in crate::script) fn next_link(link: &Expr) -> Option<(&Expr, &Expr)> {
    let (Expr::Dot(pair, flags, _) | Expr::Index(pair, flags, _)) = link else { return None };
    let (Expr::Dot(next, ..) | Expr::Index(next, ..)) = &pair.rhs else { return None };
    (!flags.intersects(ASTFlags::BREAK)).then_some((&next.lhs, &pair.rhs))
}

fn guarded(proof: Proof, call: Call, original: impl FnOnce() -> Expr) -> Node {
    match proof {
        Proof::Always => Node::Call(call),
        Proof::Variable(variable) => Node::IfTensor { variable, call, original: original() },
    }
}

fn as_syntax(node: Node, position: Position) -> Expr {
    let custom = CustomExpr {
        inputs: Default::default(),
        tokens: [SYNTAX.into()].into_iter().collect(),
        state: Dynamic::from(Shared::new(node)),
        scope_may_be_changed: false,
        self_terminated: true,
    };
    Expr::Custom(custom.into(), position)
}

fn is_operator(call: &FnCallExpr) -> bool {
    call.op_token.is_some() || call.name == "@"
}

/// Whether evaluating it could change a variable, as a block or any call that is left to Rhai could.
fn may_assign(expression: &Expr) -> bool {
    match expression {
        Expr::Array(items, _) | Expr::InterpolatedString(items, _) => items.iter().any(may_assign),
        Expr::And(items, _) | Expr::Or(items, _) | Expr::Coalesce(items, _) => items.iter().any(may_assign),
        Expr::Map(parts, _) => parts.0.iter().any(|field| may_assign(&field.1)),
        Expr::Dot(pair, ..) | Expr::Index(pair, ..) => may_assign(&pair.lhs) || may_assign(&pair.rhs),
        Expr::FnCall(call, _) if is_operator(call) => call.args.iter().any(may_assign),
        Expr::Custom(custom, _) => !custom.state.is::<Shared<Node>>(),
        Expr::Variable(..) | Expr::ThisPtr(_) | Expr::Property(..) => false,
        _ => !expression.is_constant(),
    }
}

/// A closure takes its surroundings along when Rhai evaluates it, so it is no constant to us.
fn holds_closure(value: &Dynamic) -> bool {
    value.is_fnptr()
        || value.as_array_ref().is_ok_and(|items| items.iter().any(holds_closure))
        || value.as_map_ref().is_ok_and(|fields| fields.values().any(holds_closure))
}

impl Operand {
    /// `None` if it may assign.
    fn of(expression: &Expr) -> Option<Operand> {
        let constant = || expression.get_literal_value(None).filter(|value| !holds_closure(value));
        let known = match expression {
            _ if may_assign(expression) => return None,
            Expr::Custom(custom, _) => custom.state.clone().try_cast().map(Operand::Node),
            Expr::Variable(parts, ..) => parts.2.is_empty().then(|| {
                Operand::Variable(Variable {
                    name: parts.1.clone(),
                    depth: parts.0,
                    expression: expression.clone(),
                })
            }),
            Expr::Array(items, _) if !expression.is_constant() => {
                let leaves =
                    items.iter().map(|item| Operand::of(item)?.as_leaf().ok()).collect::<Option<_>>();
                leaves.map(|leaves| Operand::Node(Node::Array(leaves).into()))
            }
            _ => constant().map(Operand::Constant),
        };
        Some(known.unwrap_or_else(|| Operand::Node(Node::Opaque(expression.clone()).into())))
    }

    fn all<'e>(expressions: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<Operand>> {
        expressions.into_iter().map(Operand::of).collect()
    }

    /// The argument if it takes no work, and else what computes it.
    fn as_leaf(&self) -> Result<Argument, Shared<Node>> {
        match self {
            Operand::Constant(value) => Ok(Argument::Constant(value.clone())),
            Operand::Variable(variable) => Ok(Argument::Variable(variable.clone())),
            Operand::Node(node) => Err(node.clone()),
        }
    }

    fn proof(&self) -> Option<Proof> {
        match self {
            Operand::Constant(_) => None,
            Operand::Variable(variable) => Some(Proof::Variable(variable.clone())),
            Operand::Node(node) => node.proof(),
        }
    }
}

impl Node {
    fn proof(&self) -> Option<Proof> {
        match self {
            Node::Array(_) | Node::Opaque(_) => None,
            Node::IfTensor { variable, call, .. } => {
                returns_tensor(call.entries).then(|| Proof::Variable(variable.clone()))
            }
            // A tensor on the right proves nothing after what may be a string.
            Node::Call(call @ Call { style: Style::Operator(_), .. }) => {
                let is_number = |argument: &&Argument| matches!(argument, Argument::Constant(value) if as_number(value).is_some());
                match call.arguments.iter().find(|argument| !is_number(argument))? {
                    Argument::Constant(_) => None,
                    Argument::Variable(variable) => Some(Proof::Variable(variable.clone())),
                    Argument::Computed(at) => call.computed[*at].proof(),
                }
            }
            Node::Call(call) => returns_tensor(call.entries).then_some(Proof::Always),
        }
    }
}

fn parameter_types(
    entries: &'static [Entry],
    places: impl std::ops::RangeBounds<usize> + Copy,
) -> impl Iterator<Item = Types> {
    entries.iter().flat_map(|entry| &entry.forms).flat_map(move |form| {
        let params = form.signature().params.iter().enumerate();
        params.filter(move |(at, _)| places.contains(at)).map(|(_, param)| param.types)
    })
}

/// Functions that are not methods of our types, such as `zeros`. A test checks that Rhai has none of their names.
fn is_ours_alone(entries: &'static [Entry]) -> bool {
    !parameter_types(entries, ..1).any(|types| types.has(Types::TENSOR.or(OTHER_OBJECTS)))
}

fn property(name: &str) -> Option<&'static [Entry]> {
    let entries = Catalog::get().named(name);
    let of_tensors =
        |entry| parameter_types(std::slice::from_ref(entry), ..1).any(|types| types.has(Types::TENSOR));
    entries.iter().any(|entry| entry.is_property && of_tensors(entry)).then_some(entries)
}

/// A direct call never has another of our objects first, so their forms do not count.
fn returns_tensor(entries: &'static [Entry]) -> bool {
    let is_for_others = |first: &Param| first.types.has(OTHER_OBJECTS) && !first.types.has(Types::TENSOR);
    let mut forms = entries.iter().flat_map(|entry| &entry.forms);
    forms.all(|form| form.returns_tensor || form.signature().params.first().is_some_and(is_for_others))
}

fn on_integers(operator: &str) -> Option<OnIntegers> {
    Some(match operator {
        "+" => |a, b| a.checked_add(b).map(Dynamic::from_int),
        "-" => |a, b| a.checked_sub(b).map(Dynamic::from_int),
        "*" => |a, b| a.checked_mul(b).map(Dynamic::from_int),
        "<" => |a, b| Some((a < b).into()),
        "<=" => |a, b| Some((a <= b).into()),
        ">" => |a, b| Some((a > b).into()),
        ">=" => |a, b| Some((a >= b).into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rhai_has_none_of_the_functions_that_are_called_without_a_tensor() {
        let theirs =
            rhai::Engine::new().collect_fn_metadata(None, |info| Some(info.metadata.name.clone()), true);
        assert!(theirs.iter().any(|name| name == "sin"));
        let functions = Catalog::get().overloads().filter(|entries| entries[0].is_function());
        let ours = functions.filter(|entries| is_ours_alone(entries)).map(|entries| entries[0].name);
        assert_eq!(ours.filter(|name| theirs.iter().any(|other| other == name)).collect::<Vec<_>>(), [""; 0]);
    }
}
