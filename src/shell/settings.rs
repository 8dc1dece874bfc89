//! The options that every command takes.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::ColorChoice;

use super::memory;
use super::terminal::ErrorFormat;
use crate::{DefaultDevice, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub(super) struct Settings {
    /// Where new tensors go: cpu, cuda or cuda:N [default: cpu]
    #[arg(long, global = true, value_parser = parse_device)]
    pub device: Option<String>,
    /// Provide two emulated CUDA devices in host memory
    #[arg(long, global = true)]
    pub emulate_cuda: bool,
    /// Threads for CPU kernels [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Most host memory to use, such as 512M or 8G [default: what the machine or container has]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    pub max_memory: Option<usize>,
    /// Stop a script, a REPL entry or a test after this long; 0 never does [default: 60 for tests, else 0]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,
    /// Make memory that was never written read as NaN or the largest integer, not as zero
    #[arg(long, global = true)]
    pub poison: bool,
    /// How to write errors; json is one object a line on standard error
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human")]
    pub error_format: ErrorFormat,
    /// When to use colour; auto respects NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

impl Settings {
    /// Puts them into effect for the whole process.
    pub fn apply(&self) -> Result<()> {
        if self.emulate_cuda {
            crate::cuda::emulate()?;
        }
        if let Some(device) = &self.device {
            crate::set_default_device(device.parse::<DefaultDevice>()?);
        }
        if let Some(threads) = self.threads {
            crate::set_num_threads(threads.get());
        }
        crate::set_poison(self.poison);
        memory::set_limit(self.max_memory);
        Ok(())
    }

    /// The time limit, if there is one.
    pub fn timeout_or(&self, default: Duration) -> Option<Duration> {
        Some(self.timeout.unwrap_or(default)).filter(|limit| !limit.is_zero())
    }

    /// The options with which another process computes the same.
    pub fn to_args(&self) -> Vec<String> {
        let options = [
            self.device.as_ref().map(|device| format!("--device={device}")),
            self.emulate_cuda.then(|| "--emulate-cuda".into()),
            self.threads.map(|count| format!("--threads={count}")),
            self.max_memory.map(|nbytes| format!("--max-memory={nbytes}")),
            self.timeout.map(|limit| format!("--timeout={}", limit.as_secs_f64())),
            self.poison.then(|| "--poison".into()),
        ];
        options.into_iter().flatten().collect()
    }
}

/// Checks only the spelling, so that parsing does not start CUDA.
fn parse_device(text: &str) -> Result<String, &'static str> {
    let has_index = text.strip_prefix("cuda:").is_some_and(|index| index.parse::<u8>().is_ok());
    if has_index || matches!(text, "cpu" | "cuda") {
        Ok(text.into())
    } else {
        Err("write cpu, cuda or cuda:N")
    }
}

fn parse_size(text: &str) -> Result<usize, &'static str> {
    const EXPECTED: &str = "write a number of bytes, or one with K, M, G or T, such as 512M";
    let number = text.trim_end_matches(char::is_alphabetic);
    let power = match text[number.len()..].to_ascii_uppercase().as_str() {
        "" | "B" => 0,
        "K" | "KB" | "KIB" => 1,
        "M" | "MB" | "MIB" => 2,
        "G" | "GB" | "GIB" => 3,
        "T" | "TB" | "TIB" => 4,
        _ => return Err(EXPECTED),
    };
    let nbytes = number.trim().parse::<f64>().map_err(|_| EXPECTED)? * 1024f64.powi(power);
    if nbytes >= 1.0 { Ok(nbytes as usize) } else { Err(EXPECTED) }
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds =
        text.strip_suffix('s').unwrap_or(text).parse::<f64>().ok().filter(|seconds| *seconds >= 0.0);
    seconds
        .map(|seconds| Duration::from_secs_f64(seconds.min(YEAR)))
        .ok_or("write a number of seconds, such as 30 or 0.5")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        for (text, nbytes) in [("100", 100), ("2k", 2048), ("1.5 MiB", 3 << 19), ("8GB", 8 << 30)] {
            assert_eq!(parse_size(text), Ok(nbytes));
        }
        for text in ["", "G", "0", "-1", "nan", "5 parsecs", "5é"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn any_timeout_can_be_added_to_the_clock() {
        assert_eq!(parse_seconds("0.5s"), Ok(Duration::from_millis(500)));
        assert!(std::time::Instant::now().checked_add(parse_seconds("inf").unwrap()).is_some());
        assert!(parse_seconds("nan").is_err() && parse_seconds("-1").is_err());
    }
}
