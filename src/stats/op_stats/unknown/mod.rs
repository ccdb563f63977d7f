//! Fields of XProf's messages that ours lack: finding them, naming them, and putting them back.

mod decoding;
mod kept;
mod schema;
mod walk;

pub use decoding::decode_known;
pub use kept::KeptFields;

use super::proto::OpStats;

/// The start of the warning for a field that was left out; its name follows. Stored files hold these words.
const LEFT_OUT: &str = "left out, as traceme does not know it: field ";

pub fn is_warning(warning: &str) -> bool {
    warning.starts_with(LEFT_OUT)
}

fn warning(field_name: &str) -> String {
    format!("{LEFT_OUT}{field_name}")
}

fn warnings_of(stats: &mut OpStats) -> &mut Vec<String> {
    &mut stats.diagnostics.get_or_insert_default().warnings
}
