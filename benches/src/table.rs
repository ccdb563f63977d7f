//! Gathers samples over interleaved rounds, and prints their medians as a Markdown table.

use crate::measure::{floor, median};

/// Rows and columns appear in the order that they were first added in.
#[derive(Default)]
pub struct Table {
    rows: Vec<String>,
    columns: Vec<String>,
    samples: Vec<(usize, usize, f64)>,
}

fn place(labels: &mut Vec<String>, label: &str) -> usize {
    labels.iter().position(|known| known == label).unwrap_or_else(|| {
        labels.push(label.into());
        labels.len() - 1
    })
}

impl Table {
    pub fn add(&mut self, row: &str, column: &str, sample: f64) {
        self.samples.push((place(&mut self.rows, row), place(&mut self.columns, column), sample));
    }

    /// `show` makes a cell's text from its samples.
    pub fn print(&self, title: &str, show: impl Fn(&[f64]) -> String) {
        println!("| {title} | {} |", self.columns.join(" | "));
        println!("|---|{}", "--:|".repeat(self.columns.len()));
        for (row, label) in self.rows.iter().enumerate() {
            let cell = |column| {
                let own = self.samples.iter().filter(|sample| (sample.0, sample.1) == (row, column));
                let samples: Vec<_> = own.map(|sample| sample.2).collect();
                if samples.is_empty() { String::new() } else { show(&samples) }
            };
            println!("| {label} | {} |", (0..self.columns.len()).map(cell).collect::<Vec<_>>().join(" | "));
        }
        println!();
    }
}

/// Runs `round`, which adds nanoseconds, in turn with the floor. Prints them with their ratios to it.
pub fn print_against_floor(title: &str, rounds: usize, mut round: impl FnMut(&mut Table)) {
    let (mut table, mut floors) = (Table::default(), Vec::new());
    for _ in 0..rounds {
        floors.push(floor());
        round(&mut table);
    }
    let floor = median(&floors);
    table.print(&format!("{title} (× floor of {floor:.1} ns)"), |samples| {
        format!("{:.1} ({:.2})", median(samples), median(samples) / floor)
    });
}
