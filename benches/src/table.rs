//! Gathers samples, and prints their medians and ranges as a Markdown table.

use serde::{Deserialize, Serialize};

use crate::measure::median;

/// Rows and columns appear in the order that they were first added in.
#[derive(Default, Serialize, Deserialize)]
pub struct Table {
    cells: Vec<Cell>,
}

#[derive(Serialize, Deserialize)]
struct Cell {
    row: String,
    column: String,
    samples: Vec<f64>,
}

impl Table {
    pub fn add(&mut self, row: &str, column: &str, sample: f64) {
        match self.cells.iter_mut().find(|cell| cell.row == row && cell.column == column) {
            Some(cell) => cell.samples.push(sample),
            None => self.cells.push(Cell { row: row.into(), column: column.into(), samples: vec![sample] }),
        }
    }

    /// Adds the median of each of the other table's cells, as a multiple of `unit`.
    pub fn add_medians(&mut self, other: &Self, unit: f64) {
        for cell in &other.cells {
            self.add(&cell.row, &cell.column, median(&cell.samples) / unit);
        }
    }

    pub fn print(&self, title: &str, decimals: usize) {
        let columns = self.labels(|cell| &cell.column);
        println!("| {title} | {} |", columns.join(" | "));
        println!("|---|{}", "--:|".repeat(columns.len()));
        for row in self.labels(|cell| &cell.row) {
            print!("| {row} |");
            for column in &columns {
                let cell = self.cells.iter().find(|cell| cell.row == row && cell.column == *column);
                print!(" {} |", cell.map_or(String::new(), |cell| median_and_range(&cell.samples, decimals)));
            }
            println!();
        }
        println!();
    }

    fn labels(&self, label_of: fn(&Cell) -> &str) -> Vec<&str> {
        let mut labels = Vec::new();
        for label in self.cells.iter().map(label_of) {
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        labels
    }
}

/// The range is left out where it has no width. From 100 on, so are decimals.
fn median_and_range(samples: &[f64], decimals: usize) -> String {
    let median = median(samples);
    let decimals = if median >= 100.0 { 0 } else { decimals };
    let least = format!("{:.decimals$}", samples.iter().copied().fold(f64::INFINITY, f64::min));
    let most = format!("{:.decimals$}", samples.iter().copied().fold(f64::NEG_INFINITY, f64::max));
    if least == most { least } else { format!("{median:.decimals$} ({least}–{most})") }
}
