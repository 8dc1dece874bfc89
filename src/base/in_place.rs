//! Building large values where they are to stay.
//!
//! Note [In place]. A move copies 16 bytes at a time, and reading those from fields that were just written one by one
//! stalls the processor. On tiny tensors that took a third of a call, so layouts, tensors and storages are written
//! once, at their final address.

/// Writes every field of the struct at a raw pointer, in order: `name: value`, or `name => code`, in which `name`
/// points to the field and the code must write it. A missing field does not compile.
macro_rules! fill_in {
    ($place:expr => $type:ident { $($field:ident $(: $value:expr)? $(=> $code:expr)?),+ $(,)? }) => {{
        let place = $place;
        let _names_them_all = || { let $type { $($field: _),+ } = &*place; };
        $(
            $((&raw mut (*place).$field).write($value);)?
            $({ let $field = &raw mut (*place).$field; $code; })?
        )+
    }};
}
pub(crate) use fill_in;
