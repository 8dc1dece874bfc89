//! The program while it is being written: lines of Python whose variables have no final names yet.
//!
//! Each call is first a statement of its own. At the end, a value without a name that only the next statement uses
//! moves into that statement, which gives the script's expressions back.

use std::collections::{HashMap, HashSet};
use std::fmt;

use super::{prelude, text};

/// Stands before and after a variable's number in code. Users' text never has it: see [`text::string`].
const MARK: char = '\u{1}';

/// Python's keywords, and the names that statements use besides the prelude's.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield \
    __debug__ _ DEVICE bytearray len str";

/// A variable of the program. It is assigned once, and shows in code as a placeholder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Var(usize);

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MARK}{}{MARK}", self.0)
    }
}

fn vars_in(code: &str) -> impl Iterator<Item = Var> {
    code.split(MARK).skip(1).step_by(2).filter_map(|number| number.parse().ok().map(Var))
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Name {
    #[default]
    None,
    /// Ours, until the script has one.
    Suggested(String),
    Given(String),
}

/// How far code can be moved into a statement, or the statement into another.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Effect {
    /// It changes nothing.
    Pure,
    /// It writes or draws, so it keeps its order.
    Ordered,
    /// An assignment to a subscript or a property, which Python does not evaluate from left to right.
    Assignment,
    /// It stays as it is.
    #[default]
    Fixed,
}

#[derive(Default)]
pub(super) struct Statement {
    /// The script's line, as a comment.
    pub source: Option<String>,
    pub targets: Vec<Var>,
    /// Whether the code gives a sequence, even if of one value.
    pub unpacks: bool,
    pub code: String,
    pub effect: Effect,
    /// Assertions about the targets, which go if the statement moves into another.
    pub checks: Vec<String>,
}

impl Statement {
    /// Whether its code uses no variable.
    pub fn is_constant(&self) -> bool {
        !self.code.contains(MARK)
    }
}

pub(super) enum Line {
    Statement(Statement),
    /// Our remark, after the script's line.
    Remark(Option<String>, String),
    /// The header of a block, without its colon.
    Open(Option<String>, String),
    Close,
}

#[derive(Default)]
pub(super) struct Program {
    pub lines: Vec<Line>,
    names: Vec<Name>,
}

impl Program {
    pub fn new_var(&mut self, name: Name) -> Var {
        self.names.push(name);
        Var(self.names.len() - 1)
    }

    pub fn name(&self, var: Var) -> &Name {
        &self.names[var.0]
    }

    pub fn is_named(&self, var: Var) -> bool {
        self.names[var.0] != Name::None
    }

    /// Gives a variable the script's name for it, unless it has one.
    pub fn christen(&mut self, var: Var, name: &str) {
        if !matches!(self.names[var.0], Name::Given(_)) {
            self.names[var.0] = Name::Given(name.into());
        }
    }

    pub fn push(&mut self, statement: Statement) {
        self.lines.push(Line::Statement(statement));
    }

    /// Ends a block, or takes it back if it is empty.
    pub fn close(&mut self) {
        if self.lines.pop_if(|line| matches!(line, Line::Open(..))).is_none() {
            self.lines.push(Line::Close);
        }
    }

    /// The body of a function.
    pub fn render(mut self) -> String {
        self.join_expressions();
        let names = self.choose_names();
        let named = |code: &str| -> String {
            let name = |number| &names[&Var(str::parse(number).unwrap_or_default())];
            code.split(MARK)
                .enumerate()
                .map(|(at, piece)| if at % 2 == 1 { name(piece) } else { piece })
                .collect()
        };
        let mut body = Body { text: String::new(), blocks: vec![false], source: None, starts_block: true };
        for line in &self.lines {
            match line {
                Line::Statement(Statement { source, targets, unpacks, code, checks, .. }) => {
                    let list = targets.iter().map(Var::to_string).collect::<Vec<_>>().join(", ");
                    body.introduce(source);
                    body.code(&named(&match (targets.len(), unpacks) {
                        (0, false) => code.clone(),
                        (0 | 1, true) => format!("[{list}] = {code}"),
                        _ => format!("{list} = {code}"),
                    }));
                    checks.iter().for_each(|check| body.code(&named(check)));
                }
                Line::Remark(source, remark) => {
                    body.introduce(source);
                    body.remark(remark);
                }
                Line::Open(source, header) => {
                    body.introduce(source);
                    body.code(&format!("{}:", named(header)));
                    body.blocks.push(false);
                    body.starts_block = true;
                }
                Line::Close => body.close(),
            }
        }
        body.close();
        body.text
    }

    fn join_expressions(&mut self) {
        let mut uses = vec![0; self.names.len()];
        for line in &self.lines {
            let (code, checks, own): (&str, &[String], &[Var]) = match line {
                Line::Statement(statement) => (&statement.code, &statement.checks, &statement.targets),
                Line::Open(_, header) => (header, &[], &[]),
                _ => continue,
            };
            let others = checks.iter().flat_map(|check| vars_in(check)).filter(|var| !own.contains(var));
            vars_in(code).chain(others).for_each(|var| uses[var.0] += 1);
        }
        let mut joined = Vec::new();
        for mut line in std::mem::take(&mut self.lines) {
            if let Line::Statement(statement) = &mut line {
                self.take_operands(statement, &mut joined, &uses);
                if let ([only], false, []) = (&*statement.targets, statement.unpacks, &*statement.checks)
                    && uses[only.0] == 0
                    && !self.is_named(*only)
                {
                    statement.targets.clear();
                }
            }
            joined.push(line);
        }
        self.lines = joined;
    }

    /// Moves the latest of `earlier` into `user`, for as long as that changes no order that matters.
    fn take_operands(&self, user: &mut Statement, earlier: &mut Vec<Line>, uses: &[usize]) {
        let (mut leftmost, mut took_effect) = (usize::MAX, false);
        while let Some(Line::Statement(operand)) = earlier.last()
            && let [var] = operand.targets[..]
            && let Some(at) = user.code.find(&var.to_string())
        {
            let is_in_order = at < leftmost && user.effect != Effect::Assignment;
            let may_move = match operand.effect {
                Effect::Pure => is_in_order || !took_effect,
                Effect::Ordered => is_in_order,
                Effect::Assignment | Effect::Fixed => false,
            };
            let (before, after) = (&user.code[..at], &user.code[at + var.to_string().len()..]);
            let is_updated = user.effect == Effect::Assignment && before.is_empty() && after.starts_with(' ');
            let is_temporary = uses[var.0] == 1 && !self.is_named(var) && !operand.unpacks && !is_updated;
            let fits = user.code.len() + operand.code.len() <= 2 * text::WIDTH;
            if !(may_move && is_temporary && fits) || user.effect == Effect::Fixed {
                break;
            }
            let is_enclosed =
                (before.ends_with(['(', '[', '=']) || before.ends_with(", ") || before.ends_with(" = "))
                    && (after.is_empty() || after.starts_with([')', ']', ',']));
            user.code = match is_enclosed || text::is_atom(&operand.code) {
                true => format!("{before}{}{after}", operand.code),
                false => format!("{before}({}){after}", operand.code),
            };
            (leftmost, took_effect) = (leftmost.min(at), took_effect || operand.effect == Effect::Ordered);
            user.source = operand.source.clone().or(user.source.take());
            earlier.pop();
        }
        if took_effect && user.effect == Effect::Pure {
            user.effect = Effect::Ordered;
        }
    }

    /// The script's names, with a number added while an earlier value of that name is still needed.
    fn choose_names(&self) -> HashMap<Var, String> {
        const NUMBERS_TRIED: usize = 16;
        // A line's code runs at twice its position, and its checks after that.
        let mut last_use = vec![0; self.names.len()];
        for (at, line) in self.lines.iter().enumerate() {
            let mut note = |code: &str, time| vars_in(code).for_each(|var| last_use[var.0] = time);
            match line {
                Line::Statement(statement) => {
                    note(&statement.code, 2 * at);
                    statement.checks.iter().for_each(|check| note(check, 2 * at + 1));
                }
                Line::Open(_, header) => note(header, 2 * at),
                _ => {}
            }
        }
        let reserved: HashSet<&str> = RESERVED.split_whitespace().chain(prelude::bound_names()).collect();
        let (mut names, mut taken_until) = (HashMap::new(), HashMap::<String, usize>::new());
        for (at, line) in self.lines.iter().enumerate() {
            let Line::Statement(statement) = line else { continue };
            for &var in &statement.targets {
                let stem = match self.name(var) {
                    Name::Given(name) | Name::Suggested(name) if reserved.contains(&**name) => {
                        format!("{name}_")
                    }
                    Name::Given(name) | Name::Suggested(name) if name.is_ascii() => name.clone(),
                    _ => "tmp".into(),
                };
                let numbered =
                    (2..NUMBERS_TRIED).chain(var.0.max(NUMBERS_TRIED)..).map(|n| format!("{stem}_{n}"));
                let is_free = |name: &String| taken_until.get(name).is_none_or(|&until| until <= 2 * at);
                let name = [stem.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
                taken_until.insert(name.clone(), last_use[var.0].max(2 * at + 1));
                names.insert(var, name);
            }
        }
        names
    }
}

struct Body<'a> {
    text: String,
    /// For each open block, whether it has a statement.
    blocks: Vec<bool>,
    source: Option<&'a str>,
    starts_block: bool,
}

impl<'a> Body<'a> {
    fn indent(&self) -> usize {
        4 * self.blocks.len()
    }

    /// Starts a paragraph, unless the last one was for the same line of the script.
    fn introduce(&mut self, source: &'a Option<String>) {
        if let Some(line) = source.as_deref().filter(|&line| self.source.replace(line) != Some(line)) {
            self.text += if self.starts_block { "" } else { "\n" };
            self.comment(line);
        }
    }

    fn comment(&mut self, comment: &str) {
        self.text.extend([&" ".repeat(self.indent()), comment, "\n"]);
        self.starts_block = false;
    }

    fn remark(&mut self, remark: &str) {
        let mut line = String::new();
        for word in remark.split(' ') {
            if self.indent() + line.len() + word.len() + 2 > text::WIDTH && !line.is_empty() {
                self.comment(&text::comment(&std::mem::take(&mut line), text::WIDTH));
            }
            line.extend([word, " "]);
        }
        self.comment(&text::comment(&line, text::WIDTH));
    }

    fn code(&mut self, code: &str) {
        let indent = self.indent();
        text::push_wrapped(&mut self.text, indent, code);
        self.starts_block = false;
        self.blocks.last_mut().into_iter().for_each(|has_statement| *has_statement = true);
    }

    fn close(&mut self) {
        if self.blocks.last() == Some(&false) {
            self.code("pass");
        }
        self.blocks.pop();
    }
}
