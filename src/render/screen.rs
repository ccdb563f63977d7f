//! Shares a screen's height between lists.

use crate::base::text::grouped;

/// A list that can be shown in part.
#[derive(Default)]
pub struct Section {
    pub header: Option<String>,
    /// The most important first. Each has one line or more.
    pub rows: Vec<Vec<String>>,
    /// How many more rows there are than these.
    pub unlisted: u64,
}

impl Section {
    /// With no rows shown, it takes no room at all.
    fn lines(&self, shown: usize) -> Vec<String> {
        if shown == 0 {
            return Vec::new();
        }
        let mut lines = Vec::from_iter(self.header.clone());
        lines.extend(self.rows[..shown].iter().flatten().cloned());
        let hidden = (self.rows.len() - shown) as u64 + self.unlisted;
        if hidden > 0 {
            lines.push(format!("and {} more", grouped(hidden)));
        }
        lines
    }
}

/// The sections, with an empty line between them, in at most `height` lines. They take turns to get a row, so a long
/// list cannot push a short one out.
pub fn fit(sections: &[Section], height: usize) -> Vec<String> {
    let mut shown = vec![0; sections.len()];
    let mut has_grown = true;
    while has_grown {
        has_grown = false;
        for (index, section) in sections.iter().enumerate() {
            if shown[index] == section.rows.len() {
                continue;
            }
            shown[index] += 1;
            if lines(sections, &shown).len() <= height {
                has_grown = true;
            } else {
                shown[index] -= 1;
            }
        }
    }
    lines(sections, &shown)
}

/// Every row of the sections.
pub fn whole(sections: &[Section]) -> Vec<String> {
    let all: Vec<usize> = sections.iter().map(|section| section.rows.len()).collect();
    lines(sections, &all)
}

fn lines(sections: &[Section], shown: &[usize]) -> Vec<String> {
    let mut lines = Vec::new();
    for (section, shown) in sections.iter().zip(shown) {
        if *shown > 0 && !lines.is_empty() {
            lines.push(String::new());
        }
        lines.extend(section.lines(*shown));
    }
    lines
}
