//! Tells apart functions that share a name by chance, such as `Parser::run` and `Solver::run`.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use traceme_core::__runtime::{Naming, SiteRecord};

/// Far beyond any real path. They keep one from a damaged file from taking the whole stack, or quadratic time.
const MOST_NESTING: usize = 16;
const MOST_SEGMENTS: usize = 64;

/// One function. It may have several sites, one for each level that it was called at.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Function {
    /// Ends in its name.
    path: Vec<String>,
    file: String,
    line: u32,
}

/// A name for each site. Where functions share theirs, each gets as much of its path as makes it distinct.
pub fn distinct_names(sites: &[SiteRecord]) -> Vec<String> {
    let mut names: Vec<String> = sites.iter().map(|site| site.name.decode()).collect();
    let mut by_name: BTreeMap<String, Vec<(usize, Function)>> = BTreeMap::new();
    for (index, site) in sites.iter().enumerate() {
        if site.naming != Naming::Chosen {
            by_name.entry(names[index].clone()).or_default().push((index, Function::of(site)));
        }
    }
    for namesakes in by_name.values() {
        let functions: BTreeSet<&Function> = namesakes.iter().map(|(_, function)| function).collect();
        let labels = labels(&functions);
        for (index, function) in namesakes {
            names[*index].clone_from(&labels[function]);
        }
    }
    names
}

/// For functions of one name.
fn labels<'a>(functions: &BTreeSet<&'a Function>) -> BTreeMap<&'a Function, String> {
    let mut users_of_ending: HashMap<&[String], usize> = HashMap::default();
    for function in functions {
        for ending in function.endings() {
            *users_of_ending.entry(ending).or_default() += 1;
        }
    }
    let mut labels = BTreeMap::new();
    for function in functions {
        let label = match function.endings().find(|ending| users_of_ending[ending] == 1) {
            Some(ending) => ending.join("::"),
            None => function.name_with_place(),
        };
        labels.insert(*function, label);
    }
    labels
}

impl Function {
    fn of(site: &SiteRecord) -> Self {
        let name = site.name.decode();
        let mut path = segments_of(&site.function.decode());
        match path.iter().rposition(|segment| *segment == name) {
            Some(last) => path.truncate(last + 1),
            None => {
                path = segments_of(&site.module.decode());
                path.push(name);
            }
        }
        path.drain(..path.len().saturating_sub(MOST_SEGMENTS));
        Self { path, file: site.file.decode(), line: site.line }
    }

    /// The shortest first.
    fn endings(&self) -> impl Iterator<Item = &[String]> {
        (0..self.path.len()).rev().map(|start| &self.path[start..])
    }

    fn name_with_place(&self) -> String {
        let name = self.path.last().map_or("", String::as_str);
        let file_name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        format!("{name} ({file_name} line {})", self.line)
    }
}

/// The plain names in a path as the compiler writes it. `<a::B<T> as c::D>::run` gives `a`, `B` and `run`.
fn segments_of(path: &str) -> Vec<String> {
    segments_at_depth(path, 0)
}

fn segments_at_depth(path: &str, depth: usize) -> Vec<String> {
    let mut segments = Vec::new();
    if depth == MOST_NESTING {
        return segments;
    }
    for part in split_outside_brackets(path, "::") {
        match part.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
            Some(inside) => segments = segments_at_depth(implementing_type(inside), depth + 1),
            None => {
                let without_generics = part.split('<').next().unwrap_or_default();
                // Closures and async blocks, such as `{{closure}}`, have no name that the user wrote.
                if !without_generics.starts_with('{') {
                    segments.push(without_generics.trim_start_matches("r#").to_owned());
                }
            }
        }
    }
    segments
}

/// Of `Type as Trait`, `impl Trait for Type` or `impl Type`.
fn implementing_type(inside: &str) -> &str {
    match inside.strip_prefix("impl ") {
        Some(header) => split_outside_brackets(header, " for ").pop().unwrap_or_default(),
        None => split_outside_brackets(inside, " as ")[0],
    }
}

/// Never empty.
fn split_outside_brackets<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut depth = 0_usize;
    let mut part_start = 0;
    for (position, character) in text.char_indices() {
        match character {
            '<' => depth += 1,
            '>' if !text[..position].ends_with('-') => depth = depth.saturating_sub(1),
            _ if depth == 0 && position >= part_start && text[position..].starts_with(separator) => {
                parts.push(&text[part_start..position]);
                part_start = position + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[part_start..]);
    parts
}

#[cfg(test)]
mod tests {
    use super::segments_of;

    #[test]
    fn a_path_leads_through_the_type_and_not_the_trait() {
        for path in [
            "app::Parser::run",
            "app::Parser<fn() -> u8>::run",
            "app::Parser::{{closure}}::{{closure}}::run",
            "<app::Parser<T> as other::Run<T>>::run",
            "glue::<impl other::Run for app::Parser>::run",
            "glue::<impl app::Parser>::r#run",
        ] {
            assert_eq!(segments_of(path), ["app", "Parser", "run"], "{path}");
        }
    }
}
