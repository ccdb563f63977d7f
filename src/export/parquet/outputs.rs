//! Which files an export to Parquet writes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::stats::{Host, Hosts};
use crate::trace::files::logdir;

const EXTENSION: &str = "parquet";
/// File systems take names of 255 bytes, and a host may be named by a long path.
const LONGEST_STEM: usize = 200;

/// A file, and the traces that go into it.
pub struct ParquetOutput<'a> {
    pub path: PathBuf,
    pub hosts: Vec<&'a Host>,
}

impl<'a> ParquetOutput<'a> {
    pub fn has_its_ending(path: &Path) -> bool {
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(EXTENSION))
    }

    pub fn for_all(hosts: &'a Hosts, path: &Path) -> Self {
        Self { path: path.into(), hosts: hosts.by_process().concat() }
    }

    pub fn for_each(hosts: &'a Hosts, directory: &Path) -> Vec<Self> {
        let mut taken = HashSet::new();
        let mut outputs = Vec::new();
        for hosts in hosts.by_process() {
            let wanted = stem_of(&hosts[0].process_name);
            let mut stem = wanted.clone();
            let mut number = 1;
            // Some file systems do not tell capitals from small letters.
            while !taken.insert(stem.to_lowercase()) {
                number += 1;
                stem = format!("{wanted}-{number}");
            }
            outputs.push(Self { path: directory.join(format!("{stem}.{EXTENSION}")), hosts });
        }
        outputs
    }
}

fn stem_of(host: &str) -> String {
    let stem = logdir::file_stem(host);
    let end_of_stem = &stem[stem.ceil_char_boundary(stem.len().saturating_sub(LONGEST_STEM))..];
    // Spark and Hive pass over a file whose name starts with one of these.
    match end_of_stem.trim_start_matches(['.', '_']) {
        "" => "host".into(),
        stem => stem.into(),
    }
}
