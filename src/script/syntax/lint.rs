//! Refuses, while Rhai parses, the Python that Rhai would accept with another meaning.
//!
//! It reads the token stream, so it also guards `eval` and an embedder's own calls to `compile`.

use std::cell::{Cell, RefCell};

use rhai::{Identifier, LexError, Position, Token, TokenizeState, TokenizerControl};

use super::chain::{self, Piece};
use super::extent::precedence;

/// Why a script that Rhai could parse is not run.
#[derive(Clone, Debug)]
pub(in crate::script) struct Refusal {
    pub position: Position,
    /// Whether the position is an operator's, whose neighbours are part of the problem.
    pub spans_operators: bool,
    pub message: String,
    pub hint: String,
}

thread_local! {
    static LINT: RefCell<Lint> = RefCell::default();
    static WATCHED: Cell<bool> = const { Cell::new(false) };
}

/// Runs a parse, and also returns the refusal that ended it or that only the end of the text reveals.
pub(in crate::script) fn watch<R>(parse: impl FnOnce() -> R) -> (R, Option<Refusal>) {
    LINT.take();
    WATCHED.set(true);
    let parsed = parse();
    WATCHED.set(false);
    let lint = LINT.take();
    (parsed, lint.refusal.or(lint.quotient))
}

/// Passes a token on, or replaces it by an error.
pub(in crate::script) fn check(token: Token, position: Position, state: &TokenizeState) -> Token {
    LINT.with_borrow_mut(|lint| {
        if !lint.parse.as_ref().is_some_and(|parse| std::rc::Rc::ptr_eq(parse, &state.tokenizer_control)) {
            *lint = Lint { parse: Some(state.tokenizer_control.clone()), ..Lint::default() };
        }
        match lint.read(&token, position) {
            Ok(()) => token,
            Err(refusal) => {
                let text = format!("{}: {}", refusal.message, refusal.hint);
                lint.refusal.get_or_insert(*refusal);
                Token::LexError(LexError::ImproperSymbol(token.to_string(), text).into())
            }
        }
    })
}

type Checked = Result<(), Box<Refusal>>;

#[derive(Default)]
struct Lint {
    /// Identifies the parse, since Rhai does not say when one begins.
    parse: Option<TokenizerControl>,
    frame: Frame,
    outer: Vec<Frame>,
    /// The tokens of the statements that are still open.
    pieces: Vec<Piece>,
    /// An inexact quotient, unless the next token takes its divisor away.
    quotient: Option<Refusal>,
    refusal: Option<Refusal>,
}

/// The state inside one pair of brackets.
#[derive(Default)]
struct Frame {
    /// The operators that still wait for their right operand to end.
    operators: Vec<Operator>,
    after_value: bool,
    in_closure_parameters: bool,
    /// The operand that has just ended, if it is an integer literal.
    literal: Option<i64>,
    /// Indices into [`Lint::pieces`]: just after the opening bracket, and the start of the current chain.
    start: usize,
    chain_start: usize,
    /// Where the latest call or subscript of the chain is.
    step_position: Position,
    chain_has_in_place: bool,
}

#[derive(Clone, Copy)]
struct Operator {
    symbol: &'static str,
    is_unary: bool,
    position: Position,
    left_literal: Option<i64>,
}

const PYTHON_COMPARISON: u8 = 3;

impl Operator {
    fn python_precedence(self) -> u8 {
        match self.symbol {
            _ if self.is_unary => 10,
            "||" => 1,
            "&&" => 2,
            "|" => 4,
            "^" => 5,
            "&" => 6,
            "<<" | ">>" => 7,
            "+" | "-" => 8,
            "*" | "/" | "%" | "@" => 9,
            "**" => 11,
            _ => PYTHON_COMPARISON,
        }
    }

    /// Whether it takes the operand between itself and `next`, if Rhai and Python agree on that.
    fn binds_before(self, next: Operator) -> Result<bool, Box<Refusal>> {
        let (first, second) = (self.symbol, next.symbol);
        if first == "**" && second == "**" {
            return Ok(false);
        }
        let refuse = |message, hint| {
            Err(Box::new(Refusal { position: next.position, spans_operators: true, message, hint }))
        };
        if self.python_precedence() == PYTHON_COMPARISON && next.python_precedence() == PYTHON_COMPARISON {
            return refuse(
                format!(
                    "Python would chain `{first}` and `{second}`, but Rhai would compare the first result"
                ),
                format!("add parentheses: `(a {first} b) & (b {second} c)`"),
            );
        }
        let in_rhai = self.is_unary || precedence(first) >= precedence(second);
        if in_rhai == (self.python_precedence() >= next.python_precedence()) {
            return Ok(in_rhai);
        }
        let (plain, left, right) = if self.is_unary {
            (
                format!("{first}a {second} b"),
                format!("({first}a) {second} b"),
                format!("{first}(a {second} b)"),
            )
        } else {
            let plain = format!("a {first} b {second} c");
            (plain, format!("(a {first} b) {second} c"), format!("a {first} (b {second} c)"))
        };
        let (rhai, python) = if in_rhai { (left, right) } else { (right, left) };
        refuse(
            format!("Rhai and Python group `{plain}` differently"),
            format!("add parentheses: `{python}` is what Python means, `{rhai}` what Rhai would do"),
        )
    }
}

impl Lint {
    fn read(&mut self, token: &Token, position: Position) -> Checked {
        if let Some(quotient) = self.quotient.take()
            && !matches!(token, Token::Period | Token::PowerOf)
        {
            return Err(quotient.into());
        }
        let literal = self.frame.literal.take();
        if std::mem::take(&mut self.frame.in_closure_parameters) {
            self.frame.in_closure_parameters = matches!(token, Token::Identifier(_) | Token::Comma);
            self.pieces.push(Piece::Other);
            return Ok(());
        }
        match token {
            Token::Identifier(name) => self.name(name, position),
            Token::Reserved(name) if rhai::is_valid_identifier(name) => self.name(name, position),
            Token::IntegerConstant(number) => return self.integer(*number, position),
            Token::FloatConstant(number) => self.number(number.0.is_sign_negative(), position),
            Token::StringConstant(_) | Token::CharConstant(_) | Token::True | Token::False => {
                self.value(Piece::Other, position);
            }
            Token::Period | Token::Elvis => self.pieces.push(Piece::Dot),
            Token::Unit => {
                self.open('(', position);
                return self.close();
            }
            Token::LeftParen => self.open('(', position),
            Token::LeftBracket | Token::QuestionBracket => self.open('[', position),
            Token::MapStart => self.open('#', position),
            Token::LeftBrace => self.open('{', position),
            Token::RightParen | Token::RightBracket | Token::RightBrace => return self.close(),
            Token::Comma => self.separator(Piece::Comma),
            Token::Colon => self.separator(Piece::Colon),
            Token::SemiColon => {
                self.separator(Piece::Other);
                self.pieces.truncate(self.frame.start);
            }
            Token::Custom(symbol) if **symbol == "@" => return self.operator("@", position, literal),
            Token::Bang => return self.operator("!", position, literal),
            Token::ExclusiveRange | Token::InclusiveRange | Token::DoubleQuestion => {
                self.separator(Piece::Other)
            }
            _ if token.is_literal() && precedence(token.literal_syntax()).is_some() => {
                return self.operator(token.literal_syntax(), position, literal);
            }
            _ => self.separator(Piece::Other),
        }
        Ok(())
    }

    fn separator(&mut self, piece: Piece) {
        self.frame.operators.clear();
        self.frame.after_value = false;
        self.pieces.push(piece);
    }

    /// A token that starts a chain, or continues the current one.
    fn value(&mut self, piece: Piece, position: Position) {
        if !std::mem::replace(&mut self.frame.after_value, true) {
            self.frame.chain_start = self.pieces.len();
            self.frame.chain_has_in_place = false;
        }
        self.frame.step_position = position;
        self.pieces.push(piece);
    }

    fn name(&mut self, name: &Identifier, position: Position) {
        self.value(Piece::Name(name.clone()), position);
        self.frame.chain_has_in_place |= chain::is_in_place(name);
    }

    /// Rhai makes a minus sign part of the literal that follows it.
    fn number(&mut self, is_negative: bool, position: Position) {
        if is_negative {
            self.frame.operators.push(Operator { symbol: "-", is_unary: true, position, left_literal: None });
        }
        self.value(Piece::Other, position);
    }

    fn integer(&mut self, number: i64, position: Position) -> Checked {
        if let Some(&Operator { symbol: "/", left_literal: Some(dividend), position, .. }) =
            self.frame.operators.last()
            && dividend.checked_rem(number).is_some_and(|remainder| remainder != 0)
        {
            let whole = dividend / number;
            let refusal = Refusal {
                position,
                spans_operators: false,
                message: format!(
                    "`{dividend} / {number}` is {whole} in Rhai, where integers divide as in Rust"
                ),
                hint: format!("write `{dividend}.0 / {number}` for what Python means, or `{whole}`"),
            };
            // Rhai does not show the end of the text, so without `watch` there may be no next token.
            if !WATCHED.get() {
                return Err(refusal.into());
            }
            self.quotient = Some(refusal);
        }
        self.number(number < 0, position);
        self.frame.literal = Some(number);
        Ok(())
    }

    fn operator(&mut self, symbol: &'static str, position: Position, literal: Option<i64>) -> Checked {
        let is_unary = !std::mem::take(&mut self.frame.after_value);
        let mut operator = Operator { symbol, is_unary, position, left_literal: literal };
        self.pieces.push(Piece::Other);
        match symbol {
            "-" | "!" if is_unary => self.frame.operators.push(operator),
            "|" | "||" if is_unary => {
                self.frame.operators.clear();
                self.frame.in_closure_parameters = symbol == "|";
            }
            _ if is_unary || symbol == "!" => {}
            _ => {
                while let Some(&waiting) = self.frame.operators.last()
                    && waiting.binds_before(operator)?
                {
                    operator.left_literal = operator.left_literal.filter(|_| waiting.is_unary);
                    self.frame.operators.pop();
                }
                self.frame.operators.push(operator);
            }
        }
        Ok(())
    }

    fn open(&mut self, bracket: char, position: Position) {
        let is_call = bracket == '(' && self.frame.after_value;
        self.value(Piece::Open(bracket), if is_call { self.frame.step_position } else { position });
        let start = self.pieces.len();
        self.outer.push(std::mem::replace(&mut self.frame, Frame { start, ..Frame::default() }));
    }

    fn close(&mut self) -> Checked {
        let Some(outer) = self.outer.pop() else { return Ok(()) };
        let inner = std::mem::replace(&mut self.frame, outer);
        let open = inner.start - 1;
        if self.pieces[open] == Piece::Open('{') {
            self.separator(Piece::Close);
            return Ok(());
        }
        if self.frame.chain_has_in_place
            && let Some(chain) = self.pieces.get(self.frame.chain_start..open)
            && let Some(name) = chain::stale_variable(chain, &self.pieces[inner.start..])
        {
            return Err(Box::new(Refusal {
                position: self.frame.step_position,
                spans_operators: false,
                message: format!(
                    "this chain changes `{name}` in place, and then has an argument computed from it"
                ),
                hint: format!(
                    "split it into two statements: Rhai computes all of a chain's arguments first, from the old `{name}`"
                ),
            }));
        }
        self.frame.chain_has_in_place |= inner.chain_has_in_place && self.frame.chain_start == open;
        self.pieces.push(Piece::Close);
        Ok(())
    }
}
