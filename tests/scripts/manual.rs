//! Runs the examples in `README.md` and `docs/*.md`. Each page is one test, in one empty folder with a copy of
//! `scripts/`. The words after a block's opening fence decide what happens to it:
//!
//! | Fence | The block |
//! | --- | --- |
//! | `rhai` | runs on its own with `--emulate-cuda`, as `example.rhai`, and must succeed |
//! | `rhai error=CODE` | must fail with that code |
//! | `rhai file=NAME` | is saved and run under that name; later blocks can import it or name it in commands |
//! | `rhai continue` | runs after the page's previous `rhai` block, and so sees its variables |
//! | `rhai ignore` | does not run, although with `file=` it is still saved |
//! | `text`, with only blank lines after a `rhai` block | is what that block prints, its error included |
//! | `text`, starting with `>>> ` | is a REPL session; indented lines after a `>>> ` line continue an entry that is open |
//! | `console` | has `$ ` commands, which run in `sh` with `tensh` on the path, each followed by what it prints |
//! | `rust` | is a doctest, so `src/lib.rs` must include the page |
//! | `sh`, or anything else | does not run |
//!
//! In expected output, `[..]` stands for any text within a line, and a line of only `...` for any number of lines.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::{ROOT, TENSH, diff, files, name_of, read, run, tensh};

pub fn trials() -> impl Iterator<Item = Trial> {
    let pages = files("", &["md"]).into_iter().chain(files("docs", &["md"]));
    pages
        .filter(|page| !blocks(&read(page)).is_empty())
        .map(|page| Trial::test(name_of(&page), move || check(&page)))
}

struct Block {
    line: usize,
    words: Vec<String>,
    text: String,
    follows_block: bool,
}

impl Block {
    fn language(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    fn option(&self, prefix: &str) -> Option<&str> {
        self.words.iter().skip(1).find_map(|word| word.strip_prefix(prefix))
    }
}

fn blocks(page: &str) -> Vec<Block> {
    let (mut blocks, mut follows_block, mut lines) = (Vec::new(), false, page.lines().zip(1..));
    while let Some((text, line)) = lines.next() {
        let Some((indent, info)) = text.split_once("```").filter(|(indent, _)| indent.trim().is_empty())
        else {
            follows_block &= text.trim().is_empty();
            continue;
        };
        let body = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
        let text = body.flat_map(|text| [text.strip_prefix(indent).unwrap_or(text), "\n"]).collect();
        blocks.push(Block {
            line,
            words: info.split([' ', ',']).map(String::from).collect(),
            text,
            follows_block,
        });
        follows_block = true;
    }
    blocks
}

fn check(page: &Path) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    copy_folder(&Path::new(ROOT).join("scripts"), &folder.path().join("scripts"))?;
    let (blocks, mut code) = (blocks(&read(page)), String::new());
    for (index, block) in blocks.iter().enumerate() {
        let checked = match block.language() {
            "rhai" => {
                code =
                    if block.option("continue").is_some() { code + &block.text } else { block.text.clone() };
                let output =
                    blocks.get(index + 1).filter(|next| next.follows_block && next.language() == "text");
                check_script(folder.path(), block, &code, output)
            }
            "text" if block.text.starts_with(">>> ") => check_session(folder.path(), &block.text),
            "console" if cfg!(unix) => check_commands(folder.path(), &block.text),
            "rust" if !include_str!("../../src/lib.rs").contains(&format!("../{}", name_of(page))) => {
                Err("src/lib.rs does not include this page as a doctest".into())
            }
            _ => Ok(()),
        };
        checked.map_err(|failure| {
            format!("{}:{}: {}", name_of(page), block.line, failure.message().unwrap_or(""))
        })?;
    }
    Ok(())
}

fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if path.is_dir() {
            copy_folder(&path, &to.join(name))
        } else {
            fs::copy(path, to.join(name)).map(drop)
        }
    })
}

fn check_script(folder: &Path, block: &Block, code: &str, expected: Option<&Block>) -> Result<(), Failed> {
    let name = block.option("file=").unwrap_or("example.rhai");
    fs::write(folder.join(name), code)?;
    if block.option("ignore").is_some() {
        return Ok(());
    }
    let output = run(tensh(folder).args(["--emulate-cuda", name]), "");
    let text = match block.option("error=").map(|code| format!("error: {code}")) {
        Some(heading) if output.code == Some(1) && output.text.lines().any(|line| line == heading) => {
            output.text
        }
        Some(heading) => return Err(format!("expected `{heading}`, but got\n{}", output.text).into()),
        None => output.success()?,
    };
    expected.map_or(Ok(()), |expected| compare(&expected.text, &text))
}

fn check_session(folder: &Path, session: &str) -> Result<(), Failed> {
    let (mut typed, mut expected, mut depth) = (String::new(), String::new(), 0);
    for line in session.split_inclusive('\n') {
        match line.strip_prefix(">>> ").or((depth > 0).then_some(line)) {
            Some(code) => {
                depth += code.matches(['(', '[', '{']).count().cast_signed()
                    - code.matches([')', ']', '}']).count().cast_signed();
                typed.push_str(code);
            }
            None => expected.push_str(line),
        }
    }
    let output = run(tensh(folder).arg("--emulate-cuda"), &typed).text;
    let (_notice_of_emulation, output) = output.split_once('\n').unwrap_or_default();
    compare(&expected, output)
}

fn check_commands(folder: &Path, transcript: &str) -> Result<(), Failed> {
    let path = format!("{}:{}", Path::new(TENSH).parent().unwrap().display(), std::env::var("PATH")?);
    for step in format!("\n{transcript}").split("\n$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
        compare(
            expected,
            &run(Command::new("sh").args(["-c", command]).current_dir(folder).env("PATH", &path), "").text,
        )?;
    }
    Ok(())
}

fn compare(expected: &str, actual: &str) -> Result<(), Failed> {
    fn lines(text: &str) -> Vec<&str> {
        text.trim_end().lines().map(str::trim_end).collect()
    }
    if lines_match(&lines(expected), &lines(actual)) {
        Ok(())
    } else {
        Err(format!("the output differs\n{}", diff(expected, actual)).into())
    }
}

fn lines_match(expected: &[&str], actual: &[&str]) -> bool {
    match (expected, actual) {
        ([gap, rest @ ..], _) if gap.trim() == "..." => {
            (0..=actual.len()).any(|skipped| lines_match(rest, &actual[skipped..]))
        }
        ([pattern, rest @ ..], [line, later @ ..]) => line_matches(pattern, line) && lines_match(rest, later),
        _ => expected.is_empty() && actual.is_empty(),
    }
}

fn line_matches(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once("[..]") else { return pattern == line };
    line.strip_prefix(start).is_some_and(|line| {
        (0..=line.len()).filter_map(|at| line.get(at..)).any(|tail| line_matches(rest, tail))
    })
}
