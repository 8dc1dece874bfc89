//! Adds tensors to a Rhai engine, passes them in and out, registers a function, and shows an error.
//!
//! `cargo run --example embed`

use std::error::Error;

use tensh::script::rhai::{Engine, NativeCallContext, Scope};
use tensh::script::{Host, ScriptTensor, Source, Style};
use tensh::{Tensor, ndarray};

fn main() -> Result<(), Box<dyn Error>> {
    let host = Host::new();
    let mut engine = Engine::new();
    host.install(&mut engine);

    // Inside `Host::call`, an error points at the script's call, as those of the built-in functions do.
    let caller = host.clone();
    engine.register_fn("trace", move |context: NativeCallContext, matrix: &mut ScriptTensor| {
        caller.call(&context, || matrix.diagonal(0, 0, 1)?.sum(()).map(ScriptTensor::from))
    });

    // A tensor is a handle, so the script's writes show here.
    let weights = Tensor::from_ndarray(&ndarray::array![[1.0f32, 2.0], [3.0, 4.0]])?;
    let mut scope = Scope::new();
    scope.push("weights", ScriptTensor::from(weights.clone()));
    let script = Source::new("scale.rhai", "weights /= weights.trace(); weights.T");
    let result: ScriptTensor = host.run(&engine, &mut scope, script)?.try_cast().ok_or("not a tensor")?;
    assert!(result.is_alias_of(&weights));

    // The view has the tensor's own strides, and nothing is copied.
    result.with_ndarray(|view: ndarray::ArrayViewD<f32>| {
        assert_eq!((view.strides(), view[[0, 1]]), (&[1, 2][..], 0.6));
        println!("{view}\n");
    })?;

    let report = host.run(&engine, &mut scope, Source::new("wrong.rhai", "weights[0].trace()")).unwrap_err();
    assert_eq!(report.code(), "index");
    print!("{}", report.render(Style::default()));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
