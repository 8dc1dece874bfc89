//! Each call of workloads.toml, through the Rust API.

use tensh::elementwise::Destination;
use tensh::script::{ScriptTensor, Session};
use tensh::{DType, Index, Result, Tensor};

pub type Call = fn(&Inputs) -> Result<Tensor>;

/// The variables of workloads.toml. Those that no call has used yet are undefined tensors.
pub struct Inputs {
    rows: i64,
    columns: i64,
    a: Tensor,
    b: Tensor,
    out: Tensor,
    positive: Tensor,
    row: Tensor,
    column: Tensor,
    flat: Tensor,
    cube: Tensor,
    mask: Tensor,
    some_rows: Tensor,
    some_columns: Tensor,
    across: Tensor,
    shuffled: Tensor,
}

impl Inputs {
    pub fn of(session: &Session) -> Inputs {
        let find =
            |wanted| session.variables().find(|(name, _)| *name == wanted).map(|(_, value)| value.clone());
        let size = |name| find(name).and_then(|value| value.as_int().ok()).unwrap_or_default();
        let tensor = |name| {
            find(name)
                .and_then(|value| value.try_cast::<ScriptTensor>())
                .map_or_else(Tensor::undefined, Tensor::from)
        };
        Inputs {
            rows: size("rows"),
            columns: size("columns"),
            a: tensor("a"),
            b: tensor("b"),
            out: tensor("out"),
            positive: tensor("positive"),
            row: tensor("row"),
            column: tensor("column"),
            flat: tensor("flat"),
            cube: tensor("cube"),
            mask: tensor("mask"),
            some_rows: tensor("some_rows"),
            some_columns: tensor("some_columns"),
            across: tensor("across"),
            shuffled: tensor("shuffled"),
        }
    }
}

/// The twin of a script's call.
pub fn named(script: &str) -> Option<Call> {
    const EVERY_OTHER: Index = Index::Slice { start: None, stop: None, step: 2 };
    Some(match script {
        "a.view(-1)" => |x| x.a.view(&[-1]),
        "a.reshape(columns, rows)" => |x| x.a.reshape(&[x.columns, x.rows]),
        "a.t()" => |x| x.a.t(),
        "a.permute(1, 0)" => |x| x.a.permute(&[1, 0]),
        "a.unsqueeze(0)" => |x| x.a.unsqueeze(0),
        "a.narrow(1, 1, 2)" => |x| x.a.narrow(1, 1, 2),
        "row.expand(rows, columns)" => |x| x.row.expand(&[x.rows, x.columns]),
        "a.detach()" => |x| x.a.detach(),
        "a[1]" => |x| x.a.get(&[1.into()]),
        "a[1..3]" => |x| x.a.get(&[(1..3).into()]),
        r#"a["1:, ::2"]"# => |x| x.a.get(&[(1..).into(), EVERY_OTHER]),
        "row[2].item()" => |x| x.row.get(&[2.into()]).and_then(|one| one.item().map(|_| one)),
        "out[1] = 2.0; out" => |x| x.out.set(&[1.into()], 2.0).map(|()| x.out.clone()),

        "zeros([rows, columns])" => |x| Tensor::zeros(&[x.rows, x.columns], ()),
        "ones([rows, columns])" => |x| Tensor::ones(&[x.rows, x.columns], ()),
        "arange(n)" => |x| Tensor::arange(0, x.rows * x.columns, 1, ()),
        "randn([rows, columns])" => |x| Tensor::randn(&[x.rows, x.columns], ()),
        "rand([rows, columns])" => |x| Tensor::rand(&[x.rows, x.columns], ()),

        "a.clone()" => |x| x.a.copy(),
        "out.copy_(a)" => |x| x.out.copy_(&x.a).cloned(),
        "out.fill_(3)" => |x| x.out.fill_(3).cloned(),
        "a.t().contiguous()" => |x| x.a.t()?.contiguous(),
        "cube.permute(0, 2, 3, 1).contiguous()" => |x| x.cube.permute(&[0, 2, 3, 1])?.contiguous(),
        "cube.permute(3, 1, 2, 0).contiguous()" => |x| x.cube.permute(&[3, 1, 2, 0])?.contiguous(),
        "cube.transpose(1, 2).contiguous()" => |x| x.cube.transpose(1, 2)?.contiguous(),
        "a.double()" => |x| x.a.to_dtype(DType::F64),
        "a.half()" => |x| x.a.to_dtype(DType::F16),
        "a.bfloat16()" => |x| x.a.to_dtype(DType::BF16),
        "a.int()" => |x| x.a.to_dtype(DType::I32),
        "a.long()" => |x| x.a.to_dtype(DType::I64),
        "mask.float()" => |x| x.mask.to_dtype(DType::F32),
        "cat([a, b], 0)" => |x| Tensor::cat(&[&x.a, &x.b], 0),
        "cat([a, b], 1)" => |x| Tensor::cat(&[&x.a, &x.b], 1),
        "stack([a, b], 2)" => |x| Tensor::stack(&[&x.a, &x.b], 2),
        "a.flip([1])" => |x| x.a.flip(&[1]),
        "a.roll([5], [1])" => |x| x.a.roll(&[5], &[1]),
        "row.repeat(rows, 1)" => |x| x.row.repeat(&[x.rows, 1]),
        "a.tril()" => |x| x.a.tril(0),
        "pad(a, [1, 2])" => |x| x.a.pad(&[1, 2], 0),

        "a + b" => |x| x.a.add(&x.b),
        "a + row" => |x| x.a.add(&x.row),
        "a * 3" => |x| x.a.mul(3),
        "a * 0.1" => |x| x.a.mul(0.1),
        "a * column" => |x| x.a.mul(&x.column),
        "out.add_(b)" => |x| x.out.add_(&x.b).cloned(),
        "a / positive" => |x| x.a.div(&x.positive),
        "a.floor_divide(positive)" => |x| x.a.floor_divide(&x.positive),
        "a % 7" => |x| x.a.remainder(7),
        "a.maximum(b)" => |x| x.a.maximum(&x.b),
        "a.clamp(0, 1)" => |x| x.a.clamp(Some(0.into()), Some(1.into()), Destination::New),
        "a.abs()" => |x| x.a.abs(),
        "a.lerp(b, 0.3)" => |x| x.a.lerp(&x.b, 0.3),
        "a < b" => |x| x.a.lt(&x.b),
        "a.isnan()" => |x| x.a.isnan(),
        "where(mask, a, b)" => |x| x.mask.choose(&x.a, &x.b),
        "a.masked_fill(mask, 0)" => |x| x.a.masked_fill(&x.mask, 0),

        "a.exp()" => |x| x.a.exp(),
        "a.tanh()" => |x| x.a.tanh(),
        "positive.log()" => |x| x.positive.log(),
        "positive.sqrt()" => |x| x.positive.sqrt(),
        "positive.pow(1.7)" => |x| x.positive.pow(1.7),
        "a.sin()" => |x| x.a.sin(),
        "a.atan2(b)" => |x| x.a.atan2(&x.b),
        "a.erf()" => |x| x.a.erf(),
        "a.sigmoid()" => |x| x.a.sigmoid(),
        "gelu(a)" => |x| x.a.gelu(),
        "a.relu()" => |x| x.a.relu(),

        "a.sum()" => |x| x.a.sum(()),
        "a.sum(0)" => |x| x.a.sum(0),
        "a.sum(1)" => |x| x.a.sum(1),
        "mask.sum()" => |x| x.mask.sum(()),
        "a.max()" => |x| x.a.max(),
        "a.amax(0)" => |x| x.a.amax(0),
        "a.argmax()" => |x| x.a.argmax(None, false),
        "a.argmax(0)" => |x| x.a.argmax(Some(0), false),
        "a.argmax(1)" => |x| x.a.argmax(Some(1), false),
        "a.mean(1)" => |x| x.a.mean(1),
        "a.std(1)" => |x| x.a.std(1, 1.0),
        "a.norm()" => |x| x.a.norm(2.0, ()),
        "a.equal(a)" => |x| Tensor::full(&[], x.a.equal(&x.a)?, ()),
        "a.cumsum(0)" => |x| x.a.cumsum(0, None),
        "a.cumsum(1)" => |x| x.a.cumsum(1, None),
        "a.logsumexp(1)" => |x| x.a.logsumexp(1),
        "a.softmax(1)" => |x| x.a.softmax(1),
        "a.log_softmax(0)" => |x| x.a.log_softmax(0),
        "layer_norm(a, [columns], row, row)" => {
            |x| x.a.layer_norm(&[x.columns], Some(&x.row), Some(&x.row), 1e-5)
        }
        "a.sort(1).values" => |x| Ok(x.a.sort(1, false)?.values),
        "flat.sort().values" => |x| Ok(x.flat.sort(0, false)?.values),
        "a.topk(3, 1).values" => |x| Ok(x.a.topk(3, 1, true)?.values),

        "a[some_rows]" => |x| x.a.index(&[Some(&x.some_rows)]),
        "a[mask]" => |x| x.a.index(&[Some(&x.mask)]),
        "flat[shuffled]" => |x| x.flat.index(&[Some(&x.shuffled)]),
        "a.gather(1, across)" => |x| x.a.gather(1, &x.across),
        "a.index_select(1, some_columns)" => |x| x.a.index_select(1, &x.some_columns),
        "mask.nonzero()" => |x| x.mask.nonzero(),
        "out.index_put_([some_rows], row)" => {
            |x| x.out.index_put_(&[Some(&x.some_rows)], &x.row, false).cloned()
        }
        "out.view(-1).index_put_([shuffled], flat)" => {
            |x| x.out.view(&[-1])?.index_put_(&[Some(&x.shuffled)], &x.flat, false).cloned()
        }
        "out.index_add_(0, some_rows, b)" => |x| x.out.index_add_(0, &x.some_rows, &x.b, 1).cloned(),
        "out.scatter_add_(1, across, b)" => |x| x.out.scatter_add_(1, &x.across, &x.b).cloned(),
        "out.masked_scatter_(mask, b)" => |x| x.out.masked_scatter_(&x.mask, &x.b).cloned(),

        "a.matmul(b)" => |x| x.a.matmul(&x.b),
        "a.matmul(row)" => |x| x.a.matmul(&x.row),
        _ if script.contains("backward()") => backward,
        _ if script.contains("t.resize_") => append,
        _ if script.contains("s.resize_") => refill,
        _ => return None,
    })
}

fn backward(x: &Inputs) -> Result<Tensor> {
    let leaf = x.a.detach()?;
    leaf.requires_grad_(true)?.mul(&x.b)?.tanh()?.sum(())?.backward()?;
    Ok(leaf.grad().unwrap_or_else(Tensor::undefined))
}

fn append(x: &Inputs) -> Result<Tensor> {
    let grown = Tensor::empty(&[0], ())?;
    for step in 0..x.rows {
        grown.resize_(&[(step + 1) * x.columns], None)?.set(&[(step * x.columns..).into()], &x.row)?;
    }
    Ok(grown)
}

fn refill(x: &Inputs) -> Result<Tensor> {
    let storage = x.out.storage();
    storage.resize_(0)?;
    storage.resize_(4 * x.out.numel() as usize)?;
    x.out.copy_(&x.a).cloned()
}
