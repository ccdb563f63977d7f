//! How call sites and system thread ids are stored, since XSpace has no fields for them.
//!
//! | Stat | On | Value |
//! |---|---|---|
//! | `_level` | event metadata | The site's level, an int64. It comes first, and says that the next two are a site's. |
//! | `_module` | event metadata | `app::io`, if it is known |
//! | `source` | event metadata | `src/io.rs:42`, if either is known; line 0 is unknown. XProf knows this name and form. |
//! | `_thread_ids` | the plane | `1=4711,2=4712`: a line's id and its thread's system id. A line has no stats. |

use foldhash::HashMap;

use crate::trace::model::{CallSite, Line, Strings, names};

/// The value of a site's `source` stat.
pub fn source_text(strings: &Strings, site: CallSite) -> Option<String> {
    let is_known = site.file != names::EMPTY || site.line != 0;
    is_known.then(|| format!("{}:{}", &strings[site.file], site.line))
}

/// Splits the value of a `source` stat into its file and line.
pub fn parse_source(text: &str) -> Option<(&str, u32)> {
    let (file, line) = text.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

/// The value of a plane's `_thread_ids` stat, if any of its lines has a system id.
pub fn thread_ids_text(lines: &[Line]) -> Option<String> {
    let mut pairs = Vec::new();
    for line in lines {
        if let Some(system_id) = line.system_id {
            pairs.push(format!("{}={system_id}", line.id));
        }
    }
    (!pairs.is_empty()).then(|| pairs.join(","))
}

/// Parses the value of a `_thread_ids` stat into a map from line id to system id.
pub fn parse_thread_ids(text: &str) -> Option<HashMap<i64, u64>> {
    let mut system_ids = HashMap::default();
    for pair in text.split(',') {
        let (line_id, system_id) = pair.split_once('=')?;
        system_ids.insert(line_id.parse().ok()?, system_id.parse().ok()?);
    }
    Some(system_ids)
}
