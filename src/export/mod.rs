//! Writes the tensor calls of a running script as a PyTorch program that asserts what tensh saw.
//!
//! ```
//! use tensh::export::Export;
//! use tensh::script::{Host, Session, Source};
//!
//! let mut session = Session::new(&Host::new());
//! let script = session.compile(Source::new("example", "let row = arange(6).view(2, 3)[1];"))?;
//! let export = Export::start(&mut session, &script)?;
//! session.run(&script)?;
//! assert!(export.finish()?.contains("row = torch.arange(6).view(2, 3)[1]"));
//! # Ok::<(), tensh::script::Report>(())
//! ```
//!
//! How a call is spelled is in its catalogue entry. This layer has only general rules.

mod check;
mod differ;
mod mirror;
mod outcome;
mod places;
mod prelude;
mod program;
mod record;
mod spell;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::sync::Arc;

use parking_lot::Mutex;
use rhai::{Dynamic, EvalAltResult, Position};

use crate::base::{Error, Result};
use crate::script::bind::{Args, Observer};
use crate::script::{Script, Session, engine};
use mirror::Object;
use record::Recorder;

/// A recording of what a session's scripts do.
pub struct Export(Arc<Recording>);

/// The first error ends the recording, and the script with it.
struct Recording(Mutex<Result<Recorder>>);

impl Recording {
    fn record(&self, step: impl FnOnce(&mut Recorder) -> Result<()>) {
        let mut state = self.0.lock();
        if let Ok(recorder) = &mut *state
            && let Err(error) = step(recorder)
        {
            *state = Err(error);
        }
    }
}

impl Observer for Recording {
    fn before(&self, call: &Args) {
        self.record(|recorder| recorder.before(call));
    }

    fn after(&self, call: &Args, result: Result<&Dynamic, &Error>) {
        self.record(|recorder| recorder.after(call, result));
    }
}

impl Export {
    /// Starts recording, before `script` is run. A session's host can be recorded once. With
    /// [direct calls](crate::script::Host::with_direct_calls), the program would not get the script's variable names.
    ///
    /// If the script draws random numbers without a seed, the generator is seeded with 0.
    pub fn start(session: &mut Session, script: &Script) -> Result<Export> {
        let mut recorder = Recorder::default();
        recorder.default_device = crate::ops::default_device()?;
        recorder.places.script = script.source.name().into();
        let recording = Arc::new(Recording(Mutex::new(Ok(recorder))));
        session.host().observe(recording.clone());

        let reader = recording.clone();
        session.engine_mut().on_var(move |name, index, context| {
            match (&mut *reader.0.lock(), context.scope().get(name).and_then(Object::of)) {
                (Err(_), _) => {
                    return Err(EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into());
                }
                (Ok(recorder), Some(object)) => recorder.mirror.read_as(&mut recorder.program, &object, name),
                (Ok(_), None) => {}
            }
            engine::resolve_constant(name, index, context)
        });
        Ok(Export(recording))
    }

    /// The program for what has run. Fails with `limit` if that was too much.
    pub fn finish(self) -> Result<String> {
        let Recorder { program, places, default_device, names_devices, .. } =
            std::mem::replace(&mut *self.0.0.lock(), Ok(Recorder::default()))?;
        let body = program.render();
        let (script, device) = (text::string(&places.script), text::string(&default_device.to_string()));
        let (usage, choice) = match names_devices {
            false => (
                "Its argument is the device to run on.",
                format!("sys.argv[1] if sys.argv[1:] else {device}"),
            ),
            true => ("The script names its devices, so the program takes no other.", device),
        };
        let mut code = format!("def main():\n{body}\n\nif __name__ == \"__main__\":\n");
        if names_devices {
            code += "    assert not sys.argv[1:], \"for another device, export again with `--device`\"\n";
        }
        code += &format!("    DEVICE = str(torch.empty(0, device={choice}).device)\n");
        code += "    if DEVICE != \"cpu\":\n        torch.set_default_device(DEVICE)\n    main()\n";
        if body.contains("with test(") {
            code += "    if FAILED:\n        sys.exit(f\"{len(FAILED)} of the tests failed\")\n";
        }
        code += &format!(
            "    print(\"PyTorch\", torch.__version__, \"on\", DEVICE, \"agrees with tensh about\", {script})\n"
        );
        let (imports, definitions) = prelude::for_code(&code);
        let version = env!("CARGO_PKG_VERSION");
        Ok(format!(
            "\"\"\"The tensor calls of a script, with assertions of what tensh {version} saw. Written by `tensh export`.\n\n\
             {usage}\n\"\"\"\n\n{imports}\n\n{definitions}{code}"
        ))
    }
}
