//! Fields that a later version of the format may have. They are kept as bytes, and written again as they were.

use super::wire::FieldReader;

/// The fields of a message that are not among the `known`. It stops at damage, which its reader reports.
pub fn fields_of(message: &[u8], known: &[u64]) -> Vec<u8> {
    let mut unknown = Vec::new();
    let mut fields = FieldReader(message);
    loop {
        let before = fields.rest();
        let Ok(Some((number, _))) = fields.read() else { return unknown };
        if !known.contains(&number) {
            unknown.extend_from_slice(&before[..before.len() - fields.rest().len()]);
        }
    }
}
