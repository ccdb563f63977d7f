//! The text of a filter: `app::io=3,hyper=0`.

use std::collections::BTreeSet;

use traceme_core::__runtime::{Filter, SiteRecord, site_ids, used_sites};

/// The markers that keep a job in its step are recorded from these crates, and every recorded module needs them.
const OWN_CRATES: [&str; 2] = ["traceme", "traceme_core"];

/// Parses a filter, with `level` for the modules that it does not name. The error says what is wrong with the text.
pub fn parse(text: &str, level: u8) -> Result<Filter, String> {
    let mut filter = Filter { level, modules: Vec::new() };
    for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        match part.split_once('=') {
            Some((module, level)) => filter.modules.push((parse_module(module.trim())?, parse_level(level.trim())?)),
            None if part.starts_with(|first: char| first.is_ascii_digit()) => filter.level = parse_level(part)?,
            None => return Err(format!("{part:?} has no level; write MODULE=LEVEL, as in app::io=3")),
        }
    }
    if filter.level == 0 && filter.highest_level() > 0 {
        // These go first, so that the text can overrule them.
        filter.modules.splice(0..0, OWN_CRATES.map(|name| (name.to_owned(), 1)));
    }
    if !filter.fits() {
        return Err("it names too many modules; a filter may take about 4,000 characters".into());
    }
    Ok(filter)
}

/// A warning if the filter raises the level of a module in which nothing has run, as when its name is misspelt.
pub fn unmatched_warning(filter: &Filter, setting_name: &str) -> Option<String> {
    let is_raised = |(path, level): &&(String, u8)| *level > filter.level && !OWN_CRATES.contains(&path.as_str());
    let raised: Vec<_> = filter.modules.iter().filter(is_raised).map(|(path, _)| path).collect();
    if raised.is_empty() {
        return None;
    }
    let sites = used_sites();
    let modules: BTreeSet<String> = site_ids(sites).map(|id| SiteRecord::read(sites, id).module.decode()).collect();
    let is_in = |module: &str, path: &str| {
        module.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    };
    let unmatched = raised.into_iter().find(|path| !modules.iter().any(|module| is_in(module, path)))?;
    let crates: BTreeSet<&str> = modules.iter().filter_map(|module| module.split("::").next()).collect();
    let crates: Vec<_> = crates.into_iter().filter(|name| !name.is_empty() && !OWN_CRATES.contains(name)).collect();
    let hint = if crates.is_empty() { String::new() } else { format!("; events came from {}", crates.join(", ")) };
    Some(format!("{setting_name} names the module {unmatched}, which had no event{hint}"))
}

fn parse_level(text: &str) -> Result<u8, String> {
    text.parse().map_err(|_| format!("{text:?} is not a level; levels are numbers from 0 (nothing) to 255"))
}

/// Parses a module path. A crate may be written as its package is, with hyphens.
fn parse_module(text: &str) -> Result<String, String> {
    let path = text.replace('-', "_");
    let is_name = |name: &str| {
        let name = name.strip_prefix("r#").unwrap_or(name);
        !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || character == '_')
    };
    if !path.split("::").all(is_name) {
        return Err(format!("{text:?} is not a module path such as app::io"));
    }
    if path.split("::").next() == Some("crate") {
        return Err(format!("{text:?} must start with the crate's name in place of `crate`"));
    }
    Ok(path)
}
