//! Whether the library that is at an address now was there when a sample was taken.
//!
//! A running thread's sample is unwound some milliseconds later. By then another library may have taken the addresses,
//! and the first may even be back. Only the loader's count of changes tells.

use traceme_core::__runtime::steady_ns;

use super::images::Image;
use crate::host::loader::{addresses_in_lasting_libraries, library_changes};

#[derive(Default)]
pub struct Loads {
    /// The loader's last answer, and when it first gave it.
    unchanged_since: Option<(u64, u64)>,
}

impl Loads {
    /// Whether `image`, which has just been found loaded, has been so since `at_ns`.
    pub fn has_stayed(&mut self, image: &Image, at_ns: u64) -> bool {
        // Most programs run no other code, and so the loader is never asked.
        let is_lasting = addresses_in_lasting_libraries().iter().any(|address| image.addresses.contains(address));
        if image.binary.is_program || is_lasting {
            return true;
        }
        let Some(changes) = library_changes() else { return false };
        self.unchanged_since.take_if(|(earlier, _)| *earlier != changes);
        let (_, since_ns) = self.unchanged_since.get_or_insert_with(|| (changes, steady_ns()));
        *since_ns <= at_ns
    }
}
