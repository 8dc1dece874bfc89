//! The benchmark's worker for tensh: `worker script|rust THREADS`. contenders.py describes its protocol.

mod calls;

use std::error::Error;
use std::time::Instant;

use calls::{Call, Inputs};
use serde_json::{Value, json};
use tensh::script::rhai::Dynamic;
use tensh::script::{Ending, Host, STACK_SIZE, Script, ScriptTensor, Session, Source, with_stack};
use tensh::{DType, Tensor};

/// As in the `tensh` binary.
#[global_allocator]
static ALLOCATOR: tensh::shell::Metered = tensh::shell::Metered;

const SAMPLES: i64 = 251;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

enum Prepared {
    Script(Script),
    Rust { call: Call, inputs: Box<Inputs>, copies: u64 },
}

struct Worker {
    session: Session,
    uses_rust: bool,
    prepared: Option<Prepared>,
}

impl Worker {
    fn compile(&self, code: &str) -> Result<Script> {
        Ok(self.session.compile(Source::new("workload", code))?)
    }

    fn evaluate(&mut self, code: &str) -> Result<Dynamic> {
        let script = self.compile(code)?;
        match self.session.run(&script)? {
            Ending::Value(value) => Ok(value),
            other => Err(format!("`{code}` ended with {other:?}").into()),
        }
    }

    fn prepare(&mut self, code: &str, copies: u64) -> Result<Value> {
        tensh::manual_seed(0);
        let (result, prepared) = if self.uses_rust {
            let call = calls::named(code).ok_or_else(|| format!("calls.rs lacks `{code}`"))?;
            let inputs = Box::new(Inputs::of(&self.session));
            (call(&inputs)?, Prepared::Rust { call, inputs, copies })
        } else {
            let value = self.evaluate(&format!("{{ {code} }}"))?;
            let result = match value.as_float() {
                Ok(number) => Tensor::full(&[], number, DType::F64)?,
                Err(_) if value.is_bool() => Tensor::full(&[], value.as_bool()?, ())?,
                Err(_) => value.try_cast::<ScriptTensor>().ok_or("the result is no tensor")?.into(),
            };
            let body = format!("{code};").repeat(copies as usize);
            (result, Prepared::Script(self.compile(&format!("for turn in 0..loops {{ {body} }}"))?))
        };
        self.prepared = Some(prepared);
        digest(&result)
    }

    fn time(&mut self, loops: u64) -> Result<f64> {
        self.session.set("loops", Dynamic::from_int(loops as i64));
        let started = Instant::now();
        match self.prepared.as_ref().ok_or("nothing is prepared")? {
            Prepared::Script(script) => drop(self.session.run(script)?),
            Prepared::Rust { call, inputs, copies } => {
                (0..loops * copies).try_for_each(|_| call(inputs).map(drop))?
            }
        }
        Ok(started.elapsed().as_secs_f64())
    }

    fn answer(&mut self, request: &Value) -> Result<Value> {
        let text = |key: &str| request[key].as_str().ok_or(format!("`{key}` is missing"));
        let number = |key: &str| request[key].as_u64().ok_or(format!("`{key}` is missing"));
        match text("do")? {
            "define" => {
                tensh::manual_seed(number("seed")?);
                let value = self.evaluate(text("code")?)?;
                self.session.set(text("name")?, value);
                Ok(Value::Null)
            }
            "prepare" => self.prepare(text("code")?, number("copies")?),
            _ => {
                let loops = number("loops")?;
                let best = (0..number("repeats")?)
                    .try_fold(f64::MAX, |best, _| self.time(loops).map(|t| t.min(best)));
                Ok(best?.into())
            }
        }
    }
}

/// The shape, evenly spaced elements, and the sum of all elements' magnitudes.
fn digest(result: &Tensor) -> Result<Value> {
    let flat = result.detach()?.to_dtype(DType::F64)?.reshape(&[-1])?;
    let places = Tensor::arange(0, SAMPLES, 1, ())?.mul(flat.numel() - 1)?.floor_divide(SAMPLES - 1)?;
    Ok(json!({
        "shape": *result.shape(),
        "samples": flat.take(&places)?.to_vec::<f64>()?,
        "magnitude": flat.abs()?.sum(())?.item()?.to_f64(),
    }))
}

fn main() -> Result<()> {
    let [_, kind, threads] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("this is a part of the benchmark; run `python bench/run.py`".into());
    };
    tensh::set_num_threads(threads.parse()?);
    with_stack(STACK_SIZE, || {
        let mut worker = Worker {
            session: Session::new(&Host::new().with_direct_calls()),
            uses_rust: kind == "rust",
            prepared: None,
        };
        for line in std::io::stdin().lines() {
            println!("{}", worker.answer(&serde_json::from_str(&line?)?)?);
        }
        Ok(())
    })?
}
