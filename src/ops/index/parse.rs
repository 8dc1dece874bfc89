//! Reading a constant Python subscript, such as `1:, ::2, None, ..., [0, 2]`.

use super::Index;
use crate::base::{Code, DType, Device, Dims, Error, MAX_DIMS, Result, Scalar};
use crate::tensor::Tensor;

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn error(&self, expected: &str) -> Error {
        let found = if self.rest.is_empty() {
            "the end".into()
        } else {
            format!("{:?}", self.rest.chars().take(12).collect::<String>())
        };
        Error::new(Code::Argument, format!("in the subscript {:?}: expected {expected}, found {found}", self.text.chars().take(80).collect::<String>()))
            .with_hint("a subscript string holds constants, as in \"1:, ::2, None, ..., 0\"; for variables, use `ix(i, slice(a, b, c))`")
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn integer(&mut self) -> Result<Option<i64>> {
        let negative = self.eat("-");
        let signed = negative || self.eat("+");
        self.rest = self.rest.trim_start();
        let (digits, rest) = self
            .rest
            .split_at(self.rest.find(|c: char| !c.is_ascii_digit() && c != '_').unwrap_or(self.rest.len()));
        if !digits.starts_with(|c: char| c.is_ascii_digit()) {
            return if signed { Err(self.error("an integer")) } else { Ok(None) };
        }
        self.rest = rest;
        // As in Python, a huge bound is simply past the end.
        let magnitude = digits
            .chars()
            .filter_map(|c| c.to_digit(10))
            .fold(0i64, |value, digit| value.saturating_mul(10).saturating_add(digit.into()));
        Ok(Some(if negative { -magnitude } else { magnitude }))
    }

    fn boolean(&mut self) -> Option<bool> {
        [("True", true), ("False", false)]
            .into_iter()
            .find(|(word, _)| self.eat(word))
            .map(|(_, value)| value)
    }

    /// Reads the rest of a list that ends with `close` into `values`, and returns its shape.
    fn list(&mut self, close: &str, depth: usize, values: &mut Vec<Scalar>) -> Result<Dims> {
        let (mut count, mut inner) = (0, None);
        while !self.eat(close) {
            let shape = if let Some(close) = self.opening().filter(|_| depth < MAX_DIMS) {
                self.list(close, depth + 1, values)?
            } else {
                let value = self.boolean().map_or_else(
                    || self.integer().map(|n| n.map(Scalar::Int)),
                    |b| Ok(Some(Scalar::Bool(b))),
                )?;
                values.push(value.ok_or_else(|| self.error("an integer or a bool"))?);
                Dims::new()
            };
            if *inner.get_or_insert_with(|| shape.clone()) != shape {
                return Err(self.error("lists of one length"));
            }
            count += 1;
            if !self.eat(",") && !self.rest.starts_with(close) {
                return Err(self.error(&format!("`,` or `{close}`")));
            }
        }
        Ok([count].into_iter().chain(inner.unwrap_or_default()).collect())
    }

    /// Takes an opening bracket, and gives the one that closes it.
    fn opening(&mut self) -> Option<&'static str> {
        self.eat("[").then_some("]")
    }

    fn bound(&mut self) -> Result<Option<i64>> {
        if self.eat("None") { Ok(None) } else { self.integer() }
    }

    fn part(&mut self) -> Result<Index> {
        if self.eat("...") || self.eat("Ellipsis") {
            return Ok(Index::Ellipsis);
        } else if let Some(value) = self.boolean() {
            return Ok(Index::Bool(value));
        } else if let Some(close) = self.opening() {
            let mut values = Vec::new();
            let shape = self.list(close, 1, &mut values)?;
            let dtype = values.iter().map(|value| value.default_dtype()).max().unwrap_or(DType::I64);
            return Tensor::from_scalars(&values, &shape, dtype, Device::Cpu).map(Index::Tensor);
        }
        let is_none = self.rest.starts_with("None");
        let start = self.bound()?;
        if self.eat(":") {
            let stop = self.bound()?;
            let step = if self.eat(":") { self.bound()? } else { None };
            return Ok(Index::Slice { start, stop, step: step.unwrap_or(1) });
        }
        start
            .map(Index::At)
            .or(is_none.then_some(Index::NewAxis))
            .ok_or_else(|| self.error("an integer, a slice, `None`, `...` or a list"))
    }
}

impl Index {
    /// Reads what would stand between Python's brackets: integers, slices, `None`, `...`, bools and lists.
    pub fn parse(text: &str) -> Result<Vec<Index>> {
        let mut parser = Parser { text, rest: text };
        if text.trim() == "()" {
            return Ok(Vec::new());
        }
        let mut parts = vec![parser.part()?];
        while parser.eat(",") && !parser.rest.trim().is_empty() {
            parts.push(parser.part()?);
        }
        if parser.rest.trim().is_empty() { Ok(parts) } else { Err(parser.error("`,`")) }
    }
}
