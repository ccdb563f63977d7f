//! Tables that fit a terminal, with one line for each row.

use std::fmt;

use comfy_table::{CellAlignment, presets};
use unicode_width::UnicodeWidthStr;

use super::shorten::shorten_all;
use crate::base::text::printable;

/// For output that is given no width, as in `{:120}`.
const DEFAULT_WIDTH: usize = 100;
/// Text is never shortened to less, even if the table is then too wide.
const NARROWEST_TEXT: usize = 16;
/// Every row is padded to its column's widest text.
const WIDEST_TEXT: usize = 8192;
const COLUMN_GAP: u16 = 2;

struct Column<'a> {
    title: &'a str,
    is_text: bool,
    cells: Vec<String>,
}

impl Column<'_> {
    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).fold(self.title.width(), usize::max)
    }
}

/// A table with a row for each `T`. Columns that are empty in every row are left out.
pub struct TextTable<'a, T> {
    rows: &'a [T],
    columns: Vec<Column<'a>>,
}

impl<'a, T> TextTable<'a, T> {
    pub fn new(rows: &'a [T]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    fn add(&mut self, title: &'a str, is_text: bool, cells: impl Iterator<Item = String>) {
        let cells: Vec<String> = cells.map(|cell| printable(&cell).into_owned()).collect();
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.columns.push(Column { title, is_text, cells });
        }
    }

    /// Adds a column that is shortened when the table is too wide.
    pub fn text<V: Into<String>>(&mut self, title: &'a str, cell: impl Fn(&'a T) -> V) {
        self.add(title, true, self.rows.iter().map(|row| cell(row).into()));
    }

    /// The same, from a text for each row.
    pub fn texts(&mut self, title: &'a str, cells: Vec<String>) {
        self.add(title, true, cells.into_iter());
    }

    /// Adds a column that is aligned to the right and never shortened.
    pub fn number<V: ToString>(&mut self, title: &'a str, cell: impl Fn(&'a T) -> V) {
        self.add(title, false, self.rows.iter().map(|row| cell(row).to_string()));
    }

    /// The same, with cells that may be empty.
    pub fn optional<V: ToString>(&mut self, title: &'a str, cell: impl Fn(&'a T) -> Option<V>) {
        self.add(
            title,
            false,
            self.rows.iter().map(|row| cell(row).map(|value| value.to_string()).unwrap_or_default()),
        );
    }

    /// Fits it to the formatter's width; or with `#`, shows every text whole. Without rows, it writes nothing.
    pub fn write(self, f: &mut fmt::Formatter) -> fmt::Result {
        let width = if f.alternate() { usize::MAX } else { f.width().unwrap_or(DEFAULT_WIDTH) };
        for line in self.lines(width) {
            writeln!(f, "{line}")?;
        }
        Ok(())
    }

    /// The header and then each row. Without rows, there are none.
    pub fn lines(mut self, width: usize) -> Vec<String> {
        if self.rows.is_empty() {
            return Vec::new();
        }
        let text_width = self.text_width(width).min(WIDEST_TEXT);
        for column in self.columns.iter_mut().filter(|column| column.is_text && column.width() > text_width) {
            column.cells = shorten_all(&column.cells, text_width);
        }
        let mut layout = comfy_table::Table::new();
        layout.load_style(presets::NOTHING);
        layout.set_header(self.columns.iter().map(|column| printable(column.title)));
        for row in 0..self.rows.len() {
            layout.add_row(self.columns.iter().map(|column| &column.cells[row]));
        }
        for (style, column) in layout.column_iter_mut().zip(&self.columns) {
            style.set_padding((0, COLUMN_GAP));
            if !column.is_text {
                style.set_cell_alignment(CellAlignment::Right);
            }
        }
        layout.lines().map(|line| line.trim_end().into()).collect()
    }

    /// The most that any column of text may take. Narrow ones leave their share to the others.
    fn text_width(&self, table_width: usize) -> usize {
        let gaps = usize::from(COLUMN_GAP) * self.columns.len().saturating_sub(1);
        let numbers: usize = self.columns.iter().filter(|column| !column.is_text).map(Column::width).sum();
        let mut room = table_width.saturating_sub(gaps + numbers);
        let mut widths: Vec<usize> = self.columns.iter().filter(|column| column.is_text).map(Column::width).collect();
        widths.sort_unstable_by(|a, b| b.cmp(a));
        while let Some(narrowest) = widths.last().copied() {
            if narrowest > room / widths.len() {
                return (room / widths.len()).max(NARROWEST_TEXT);
            }
            room -= narrowest;
            widths.pop();
        }
        usize::MAX
    }
}

/// The first `most` rows, and the rest.
pub fn split_at_most<T>(rows: &[T], most: usize) -> (&[T], &[T]) {
    rows.split_at(rows.len().min(most))
}
