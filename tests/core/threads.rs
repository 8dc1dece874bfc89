//! An embedder's threads that resize, re-point, write and read one storage at once.

use std::process::Command;
use std::thread;

use tensh::{Code, DType, Layout, Result, Tensor};

const ROUNDS: i64 = 300;

/// Large enough to be remapped and to use the thread pool.
const LENGTH: i64 = 100_000;

/// Whatever a race leaves, the only fair refusal is that the storage was too small.
fn unless_shrunk<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert_eq!(error.code(), Code::StorageBounds, "{error}")).ok()
}

#[test]
fn operations_are_atomic_while_the_storage_is_resized() -> Result<()> {
    let shared = &Tensor::zeros(&[LENGTH], DType::I32)?;
    let nbytes = shared.storage().nbytes();
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..ROUNDS as usize {
                shared.storage().resize_([0, nbytes, 3 * nbytes][round % 3]).unwrap();
            }
        });
        scope.spawn(|| (0..ROUNDS).for_each(|round| _ = unless_shrunk(shared.fill_(round))));
        scope.spawn(|| (0..ROUNDS).for_each(|_| _ = unless_shrunk(shared.add_(1))));
        for _ in 0..ROUNDS {
            // Each write covers all elements, so a copy that holds two values saw half of one.
            if let Some(copy) = unless_shrunk(shared.copy()) {
                assert_eq!(copy.min()?.item()?, copy.max()?.item()?);
            }
        }
        Ok(())
    })
}

#[test]
fn no_write_is_lost_and_crossed_locks_do_not_deadlock() -> Result<()> {
    let (a, b) = (&Tensor::zeros(&[64], DType::I64)?, &Tensor::zeros(&[64], DType::I64)?);
    let zero = &Tensor::zeros(&[64], DType::I64)?;
    thread::scope(|scope| {
        for (target, other) in [(a, b), (b, a), (a, b), (b, a)] {
            scope.spawn(move || {
                for _ in 0..10 * ROUNDS {
                    let operands = [target.into(), other.into(), zero.into()];
                    tensh::elementwise::ADDCMUL
                        .apply(&operands, tensh::elementwise::Destination::InPlace)
                        .unwrap();
                    target.add_(1).unwrap();
                }
            });
        }
    });
    for tensor in [a, b] {
        assert_eq!((tensor.to_vec::<i64>()?, tensor.version()), (vec![20 * ROUNDS; 64], 40 * ROUNDS as u64));
    }
    Ok(())
}

#[test]
fn a_tensor_can_be_repointed_while_it_is_used() -> Result<()> {
    let shared = &Tensor::ones(&[8], ())?;
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 1..ROUNDS {
                let source = Tensor::ones(&[round * 50], ()).unwrap();
                shared.set_(&source.storage(), Layout::new(&[round, 25], &[50, 2], 1).unwrap()).unwrap();
                shared.resize_(&[round], None).unwrap();
                shared.unsqueeze_(0).unwrap();
            }
        });
        for _ in 0..10 * ROUNDS {
            let view = shared.reshape(&[-1]).or_else(|_| shared.detach())?;
            assert_eq!(view.sum(())?.item()?.to_i64(), view.numel());
            assert_eq!(shared.mul(2)?.min()?.item()?.to_i64(), 2);
        }
        Ok(())
    })
}

#[test]
fn threads_accumulate_into_one_gradient() -> Result<()> {
    let weight = &Tensor::ones(&[4], ())?;
    weight.requires_grad_(true)?;
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                (0..ROUNDS).for_each(|_| weight.mul(2).and_then(|y| y.sum(())?.backward()).unwrap())
            });
        }
    });
    assert_eq!(weight.grad().unwrap().to_vec::<i64>()?, [8 * ROUNDS; 4]);
    Ok(())
}

/// The first thread's counts and locks turn atomic once in a process, so each try needs a process of its own.
#[test]
fn nothing_is_lost_when_the_second_thread_arrives() -> Result<()> {
    const IN_CHILD: &str = "TENSH_TEST_SECOND_THREAD";
    if std::env::var_os(IN_CHILD).is_none() {
        for _ in 0..10 {
            let mut command = Command::new(std::env::current_exe().unwrap());
            let output = command.arg("when_the_second_thread_arrives").env(IN_CHILD, "").output().unwrap();
            let report = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success() && report.contains("1 passed"), "{}\n{report}", output.status);
        }
        return Ok(());
    }
    let total = &Tensor::zeros(&[1], DType::I64)?;
    let step = || drop(total.select(0, 0).unwrap().add_(1).unwrap().storage().share());
    let mut steps = 0;
    thread::scope(|scope| {
        let others = [(); 2].map(|()| scope.spawn(|| (0..ROUNDS).for_each(|_| step())));
        while !others.iter().all(|other| other.is_finished()) {
            step();
            steps += 1;
        }
    });
    assert_eq!((total.item()?.to_i64(), total.storage().tensor_count()), (steps + 2 * ROUNDS, 1));
    Ok(())
}
