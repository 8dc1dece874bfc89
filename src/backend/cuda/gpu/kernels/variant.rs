//! What tells one compiled kernel from another, and its source text. See Note [Variants] in `elements.cu`.

use std::fmt::Write;

use crate::backend::kernel::MapOp;
use crate::base::DType;

/// Threads in every block.
pub(in super::super) const THREADS: usize = 256;

/// The dtype code of a number that is passed in place of an address.
pub(super) const VALUE: u8 = DType::ALL.len() as u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Template {
    Map,
    Tile { width: u16, staged: u8, staged_size: u8 },
    Ramp,
    Fold,
    Sort { item_size: u8 },
    Locate,
    Gather,
    Scatter,
}

impl Template {
    fn files(self) -> &'static [&'static str] {
        const FUNCTIONS: &str = include_str!("functions.cu");
        match self {
            Template::Map => &[FUNCTIONS, include_str!("map.cu")],
            Template::Tile { .. } => &[FUNCTIONS, include_str!("tile.cu")],
            Template::Ramp => &[include_str!("ramp.cu")],
            Template::Fold => &[include_str!("states.cu"), include_str!("fold.cu")],
            Template::Sort { .. } => &[include_str!("sort.cu")],
            Template::Locate => &[include_str!("locate.cu")],
            Template::Gather => &[include_str!("gather.cu")],
            Template::Scatter => &[include_str!("scatter.cu")],
        }
    }

    fn constants(self) -> Vec<(&'static str, u64)> {
        match self {
            Template::Tile { width, staged, staged_size } => {
                vec![("TILE_X", width.into()), ("STAGED", staged.into()), ("STAGED_SIZE", staged_size.into())]
            }
            Template::Sort { item_size } => vec![("ITEM_SIZE", item_size.into())],
            _ => Vec::new(),
        }
    }
}

/// The name of a function or state in a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Map(MapOp),
    Named(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in super::super) struct Variant {
    pub(super) template: Template,
    pub(super) op: Op,
    /// `int64`, `float32` or `float64`.
    pub(super) arithmetic: DType,
    pub(super) operands: u8,
    pub(super) fixed_types: u64,
    pub(super) exotic: bool,
    pub(super) pack: u8,
    pub(super) items: u8,
    pub(super) wide: bool,
    pub(super) max_rank: u8,
    /// The size of the parameters that the host packs, which the compiler checks against `Params`.
    pub(super) words: u16,
}

impl Variant {
    pub fn source(&self) -> String {
        let op = match self.op {
            Op::Map(op) => format!("{op:?}"),
            Op::Named(name) => name.into(),
        };
        let arithmetic = match self.arithmetic {
            DType::F32 => "float",
            DType::F64 => "double",
            _ => "i64",
        };
        let (index, dtypes) =
            (if self.wide { "u64" } else { "u32" }, DType::ALL.map(|dtype| format!("{dtype:?}")));
        let mut source = format!(
            "typedef unsigned char u8;\ntypedef unsigned short u16;\ntypedef unsigned u32;\n\
             typedef unsigned long long u64;\ntypedef long long i64;\n\
             typedef {arithmetic} T;\ntypedef {index} Index;\nenum DType {{ {}, Value }};\n\
             #define OP {op}\n#define OP_{op}\n",
            dtypes.join(", ")
        );
        let table = |bits: u32, entry: fn(DType) -> u64| {
            DType::ALL.into_iter().map(|dtype| entry(dtype) << (bits * dtype as u32)).sum()
        };
        let constants = [
            ("SIZE_LOGS", table(2, |dtype| dtype.size().ilog2().into())),
            ("FLOAT_TYPES", table(1, |dtype| dtype.is_float().into())),
            ("THREADS", THREADS as u64),
            ("THREADS_LOG", THREADS.ilog2().into()),
            ("FLOAT", self.arithmetic.is_float().into()),
            ("N", self.operands.into()),
            ("FIXED_TYPES", self.fixed_types),
            ("EXOTIC", self.exotic.into()),
            ("PACK", self.pack.into()),
            ("ITEMS", self.items.into()),
            ("MAX_RANK", self.max_rank.into()),
            ("WORDS_PASSED", self.words.into()),
        ];
        for (name, value) in constants.into_iter().chain(self.template.constants()) {
            let _ = writeln!(source, "#define {name} {value}");
        }
        source.extend([include_str!("elements.cu"), include_str!("nest.cu")]);
        source.extend(self.template.files().iter().copied());
        source
            + "static_assert(sizeof(Params) == 8 * WORDS_PASSED, \"the host packs other parameters\");\n\
               extern \"C\" __global__ void __launch_bounds__(THREADS) tensh(const Params p) { run(p); }\n"
    }
}
