//! Which sites a capture wants: a level for each module path.

use crate::format::{Cursor, Sink, SliceSink, Text, text_words};
use crate::platform::{AtomicU64, FILTER_WORDS, zeroed_struct};

/// A level for each module and all below it. The longest path that matches decides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// The level for modules that no path matches.
    pub level: u8,
    /// Module paths and their levels. Of two equal paths, the later wins.
    pub modules: Vec<(String, u8)>,
}

impl Filter {
    pub fn highest_level(&self) -> u8 {
        self.modules.iter().map(|(_, level)| *level).fold(self.level, u8::max)
    }

    /// Whether the filter fits in a `StoredFilter`.
    pub fn fits(&self) -> bool {
        let module_words: usize = self.modules.iter().map(|(path, _)| 1 + text_words(path.len())).sum();
        2 + module_words <= FILTER_WORDS
    }
}

zeroed_struct! {
    /// A filter as words, which the first use of a site can read without a lock: the level, the number of paths, and
    /// each path after its level.
    pub struct StoredFilter {
        words: [AtomicU64; FILTER_WORDS],
    }
}

impl StoredFilter {
    pub fn store(&self, filter: &Filter) {
        let mut sink = SliceSink::new(&self.words);
        sink.push(filter.level.into());
        sink.push(filter.modules.len() as u64);
        for (path, level) in &filter.modules {
            sink.push((*level).into());
            sink.push_text(path.as_bytes());
        }
    }

    pub fn level_of(&self, module: Text) -> u8 {
        let mut cursor = Cursor(&self.words);
        let mut level = cursor.word();
        let mut longest = 0;
        for _ in 0..cursor.word() {
            let path_level = cursor.word();
            let path = cursor.text();
            if path.len >= longest && contains(path, module) {
                level = path_level;
                longest = path.len;
            }
        }
        level as u8
    }
}

/// `app::io` contains itself and `app::io::file`, but not `app::iota`.
fn contains(path: Text, module: Text) -> bool {
    let ends_there = matches!(module.byte(path.len), None | Some(b':'));
    ends_there && (0..path.len).all(|index| path.byte(index) == module.byte(index))
}
