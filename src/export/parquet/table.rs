//! One Parquet file, written a row group at a time.

use std::io::{self, Write};
use std::mem;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::chunk::Chunk;
use super::columns::COLUMNS;
use super::rows::{RowBatch, RowSource};
use crate::base::parallel;
use crate::export::exported::Exported;
use crate::export::selection::Selection;

/// The size of DuckDB's own row groups. An engine gives each group to one thread.
const GROUP_ROWS: usize = 122_880;

pub struct Table {
    /// Its bytes are passed on to the output after each row group.
    writer: SerializedFileWriter<Vec<u8>>,
    /// The columns of the open row group, if there is one. Small traces share a group, as each group has metadata
    /// that is held until the file ends, and that every query reads.
    chunks: Vec<Chunk>,
    /// How many rows that has.
    rows: usize,
}

impl Table {
    pub fn new() -> Self {
        let fields: String = COLUMNS.iter().map(|column| column.declaration()).collect();
        let schema = parse_message_type(&format!("message event {{ {fields} }}")).expect("the schema is valid");
        let writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties()));
        Self { writer: writer.expect("memory can be written to"), chunks: Vec::new(), rows: 0 }
    }

    /// Writes the rows of one trace, and counts them.
    pub fn add(&mut self, out: &mut impl Write, selection: &mut Selection, counts: &mut Exported) -> io::Result<()> {
        let mut source = RowSource::new(selection);
        while let Some(rows) = source.next_batch(GROUP_ROWS - self.rows) {
            self.add_batch(&rows)?;
            if self.rows == GROUP_ROWS || rows.has_most_arguments() {
                self.end_group()?;
            }
            counts.events += rows.len() as u64;
            counts.steps += rows.iter().filter(|row| row.step_that_it_starts().is_some()).count() as u64;
            out.write_all(&mem::take(self.writer.inner_mut()))?;
        }
        Ok(())
    }

    fn add_batch(&mut self, rows: &RowBatch) -> Result<()> {
        if self.chunks.is_empty() {
            let leaves = COLUMNS.iter().flat_map(|column| column.leaves());
            for (leaf, column) in leaves.zip(self.writer.schema_descr().columns()) {
                self.chunks.push(Chunk::new(leaf, Arc::clone(column), Arc::clone(self.writer.properties())));
            }
        }
        self.rows += rows.len();
        let threads = parallel::threads_for(rows.len() * self.chunks.len());
        parallel::map(threads, self.chunks.iter_mut(), || (), |(), chunk| chunk.add(rows)).into_iter().collect()
    }

    fn end_group(&mut self) -> Result<()> {
        if self.chunks.is_empty() {
            return Ok(());
        }
        let threads = parallel::threads_for(mem::take(&mut self.rows) * self.chunks.len());
        let encoded = parallel::map(threads, self.chunks.drain(..), || (), |(), chunk| chunk.finish());
        let mut group = self.writer.next_row_group()?;
        for chunk in encoded {
            let (bytes, metadata) = chunk?;
            group.append_column(&bytes, metadata)?;
        }
        group.close()?;
        Ok(())
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.end_group()?;
        out.write_all(&self.writer.into_inner()?)
    }
}

fn properties() -> WriterProperties {
    // Engines skip row groups by their statistics. Those of pages would all be held until the file ends.
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    for column in COLUMNS.iter().filter(|column| column.values.are_integers()) {
        properties = properties
            .set_column_dictionary_enabled(column.name.into(), false)
            .set_column_encoding(column.name.into(), Encoding::DELTA_BINARY_PACKED);
    }
    properties.build()
}
