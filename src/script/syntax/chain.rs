//! Finds a method chain that changes a variable in place and later has an argument computed from it.
//! Rhai evaluates all of a chain's arguments first, so the argument would see the old values.

use rhai::Identifier;

use crate::script::catalog::{Catalog, Group};

/// What the check needs to know of a token.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Name(Identifier),
    Dot,
    Open(char),
    Close,
    Comma,
    Colon,
    Other,
}

/// Properties that name the same elements as their tensor.
const ALIASING_PROPERTIES: [&str; 3] = ["data", "T", "mT"];

/// Methods outside the View group that may return their input or its bytes.
const ALIASING_METHODS: [&str; 14] = [
    "contiguous",
    "to",
    "cpu",
    "cuda",
    "type_as",
    "float",
    "double",
    "half",
    "bfloat16",
    "int",
    "long",
    "bool",
    "storage",
    "untyped_storage",
];

pub(super) fn is_in_place(name: &str) -> bool {
    name.ends_with('_')
}

/// The variable that `chain` has changed and from which `arguments` compute something.
pub(super) fn stale_variable(chain: &[Piece], arguments: &[Piece]) -> Option<String> {
    let path = changed_path(chain).filter(|path| computes_from(arguments, path))?;
    Some(path.iter().map(|piece| if let Piece::Name(name) = piece { name } else { "." }).collect())
}

/// The variable, with the fields that follow it, at the start of `pieces`.
fn leading_path(pieces: &[Piece]) -> Option<&[Piece]> {
    let mut length = match pieces {
        [Piece::Name(_), next, ..] if *next != Piece::Open('(') => 1,
        _ => return None,
    };
    while let [Piece::Dot, Piece::Name(field), next, ..] = &pieces[length..]
        && *next != Piece::Open('(')
        && !ALIASING_PROPERTIES.contains(&field.as_str())
    {
        length += 2;
    }
    Some(&pieces[..length])
}

fn changed_path(chain: &[Piece]) -> Option<&[Piece]> {
    match chain {
        [Piece::Name(name), Piece::Open('('), first @ ..] if is_in_place(name) => return leading_path(first),
        [Piece::Open('('), inner @ ..] => return changed_path(inner),
        _ => {}
    }
    let mut depth = 0;
    for (at, piece) in chain.iter().enumerate() {
        match piece {
            Piece::Open(_) => depth += 1,
            Piece::Close => depth -= 1,
            Piece::Name(name) if depth == 0 && chain.get(at + 1) == Some(&Piece::Open('(')) => {
                if is_in_place(name) {
                    return leading_path(chain);
                }
                let is_view = Catalog::get().find(name).is_some_and(|entry| entry.group == Group::View);
                if !is_view && !ALIASING_METHODS.contains(&name.as_str()) {
                    return None;
                }
            }
            _ => {}
        }
    }
    None
}

/// Whether `path` occurs other than bare. A bare handle, also inside an array or a map, sees the change.
fn computes_from(arguments: &[Piece], path: &[Piece]) -> bool {
    let mut computing = Vec::new();
    for (at, piece) in arguments.iter().enumerate() {
        let before = arguments[..at].last();
        match piece {
            Piece::Open('[') => computing.push(matches!(before, Some(Piece::Name(_) | Piece::Close))),
            Piece::Open(bracket) => computing.push(*bracket != '#'),
            Piece::Close => drop(computing.pop()),
            _ if arguments[at..].starts_with(path) && before != Some(&Piece::Dot) => {
                let after = arguments.get(at + path.len());
                let is_bare = matches!(before, None | Some(Piece::Comma | Piece::Colon | Piece::Open(_)))
                    && matches!(after, None | Some(Piece::Comma | Piece::Close))
                    && !computing.contains(&true);
                if !is_bare && !matches!(after, Some(Piece::Colon | Piece::Open('('))) {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}
