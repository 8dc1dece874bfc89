//! Long graphs, on a stack that recursion would overflow within a few hundred nodes.

use tensh::{DType, Result, Tensor};

const NODES: i64 = 50_000;

fn on_a_small_stack(body: fn() -> Result<()>) -> Result<()> {
    std::thread::Builder::new().stack_size(512 << 10).spawn(body).unwrap().join().unwrap()
}

fn leaf() -> Result<Tensor> {
    Tensor::ones(&[2], DType::F64)?.requires_grad_(true).cloned()
}

#[test]
fn a_long_chain_is_walked_and_dropped() -> Result<()> {
    on_a_small_stack(|| {
        let weight = leaf()?;
        let total = (0..NODES).try_fold(weight.clone(), |total, _| total.add(&weight))?;
        total.sum(())?.backward()?;
        assert_eq!(weight.grad().unwrap().to_vec::<i64>()?, [NODES + 1; 2]);
        Ok(())
    })
}

#[test]
fn a_long_chain_of_writes_through_views_is_walked_and_dropped() -> Result<()> {
    on_a_small_stack(|| {
        let weight = leaf()?;
        let (base, step) = (weight.copy()?, weight.select(0, 0)?);
        for _ in 0..NODES / 5 {
            base.select(0, 1)?.add_(&step)?;
        }
        base.sum(())?.backward()?;
        assert_eq!(weight.grad().unwrap().to_vec::<i64>()?, [NODES / 5 + 1, 1]);
        Ok(())
    })
}
