//! The `TRACEME` variables.

use std::env::{self, VarError};
use std::path::{Component, PathBuf};

use super::options::{Options, SettingNames};
use crate::record::stacks::Stacks;
use crate::{Error, Result};

/// The smallest size accepted without a unit. A limit below one block can only be a number whose unit was left out.
const SMALLEST_BARE_SIZE: u64 = 64 << 10;

pub struct Settings {
    pub output: PathBuf,
    pub options: Options,
    pub persists: bool,
}

impl Settings {
    /// Reads the `TRACEME` variables. `None` if nothing is to be recorded.
    pub fn read() -> Result<Option<Self>> {
        let Some(output) = output()? else { return Ok(None) };
        let names = SettingNames::IN_ENVIRONMENT;
        let mut options = Options::default();
        options.setting_names = names;
        if let Some(level) = setting("TRACEME_LEVEL", "a level from 0 to 255", |text| text.parse().ok())? {
            options = options.level(level);
        }
        if let Some(limit) = setting(names.memory_limit, "a size with its unit, such as 256MiB", parse_size)? {
            options = options.memory_limit(limit.try_into().unwrap_or(usize::MAX));
        }
        if let Some(limit) = setting(names.disk_limit, "a size with its unit, such as 10GiB", parse_size)? {
            options = options.disk_limit(limit);
        }
        if let Some(keep_latest) = switch("TRACEME_KEEP_LATEST")? {
            options = options.keep_latest(keep_latest);
        }
        if let Some(thread_states) = switch("TRACEME_THREAD_STATES")? {
            options = options.thread_states(thread_states);
        }
        if let Some(stacks) = setting("TRACEME_STACKS", "1, 0 or signals", parse_stacks)? {
            options = options.stacks(stacks);
        }
        if let Some(filter) = setting(names.filter, "text such as app::io=3", |text| Some(text.to_owned()))? {
            options = options.filter(filter);
        }
        if let Some(name) = setting(names.name, "text", |text| Some(text.to_owned()))? {
            options = options.name(name);
        }
        // Check these now, before the output is created.
        options.program()?;
        options.parsed_filter()?;
        Ok(Some(Self { output, options, persists: switch("TRACEME_PERSIST")?.unwrap_or(true) }))
    }
}

fn output() -> Result<Option<PathBuf>> {
    let path = PathBuf::from(env::var_os("TRACEME").unwrap_or_default());
    let text = path.to_string_lossy();
    let is_in_home = matches!(path.components().next(), Some(Component::Normal(first)) if first.as_encoded_bytes().starts_with(b"~"));
    let problem = match parse_switch(text.trim()) {
        Some(false) => return Ok(None),
        Some(true) => "must name where the trace goes, such as TRACEME=logs or TRACEME=run.xplane.pb",
        None if text.trim().is_empty() => return Ok(None),
        None if is_in_home => "only a shell expands `~`, and not in quotes; write the whole path, or use $HOME",
        None if text.contains("://") => "it must be a path on this machine, not a URL; copy the trace there afterwards",
        None => return Ok(Some(path)),
    };
    Err(Error::Setting { name: "TRACEME", value: text.into_owned(), problem: problem.into() })
}

fn parse_size(text: &str) -> Option<u64> {
    let has_unit = text.ends_with(char::is_alphabetic);
    parse_size::parse_size(text).ok().filter(|bytes| has_unit || *bytes >= SMALLEST_BARE_SIZE)
}

fn parse_switch(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

fn parse_stacks(text: &str) -> Option<Stacks> {
    match parse_switch(text) {
        Some(true) => Some(Stacks::Safe),
        Some(false) => Some(Stacks::Off),
        None => text.eq_ignore_ascii_case("signals").then_some(Stacks::Signals),
    }
}

fn switch(name: &'static str) -> Result<Option<bool>> {
    setting(name, "1 or 0", parse_switch)
}

/// Parses one variable. `None` if it is unset or blank. `wanted` describes a valid value, for the error.
fn setting<T>(name: &'static str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let bad = |value: String| Error::Setting { name, value, problem: format!("must be {wanted}") };
    let value = match env::var(name) {
        Ok(value) => value,
        Err(VarError::NotPresent) => return Ok(None),
        Err(VarError::NotUnicode(value)) => return Err(bad(value.to_string_lossy().into_owned())),
    };
    if value.trim().is_empty() {
        return Ok(None);
    }
    match parse(value.trim()) {
        Some(parsed) => Ok(Some(parsed)),
        None => Err(bad(value)),
    }
}
