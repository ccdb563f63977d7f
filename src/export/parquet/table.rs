//! One Parquet file, written a row group at a time.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::{ColumnCloseResult, get_column_writer};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;

use super::columns::{COLUMNS, Leaf};
use super::encode;
use super::rows::{RowGroup, RowSource};
use crate::base::parallel;
use crate::export::exported::Exported;
use crate::export::selection::Selection;

pub struct Table {
    /// Its bytes are passed on to the output after each row group.
    writer: SerializedFileWriter<Vec<u8>>,
    leaves: Vec<Leaf>,
}

/// One column of one row group, encoded.
struct Chunk {
    bytes: Bytes,
    metadata: ColumnCloseResult,
}

impl Table {
    pub fn new() -> Self {
        let fields: String = COLUMNS.iter().map(|column| column.declaration()).collect();
        let schema = parse_message_type(&format!("message event {{ {fields} }}")).expect("the schema is valid");
        let writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::new(properties()));
        let leaves = COLUMNS.iter().flat_map(|column| column.leaves()).collect();
        Self { writer: writer.expect("memory can be written to"), leaves }
    }

    /// Writes the rows of one trace, and counts them.
    pub fn add(&mut self, out: &mut impl Write, selection: &mut Selection, counts: &mut Exported) -> io::Result<()> {
        let mut source = RowSource::new(selection);
        while let Some(rows) = source.next_group() {
            self.write_group(&rows)?;
            counts.events += rows.len() as u64;
            counts.steps += rows.iter().filter(|row| row.step_that_it_starts().is_some()).count() as u64;
            out.write_all(&std::mem::take(self.writer.inner_mut()))?;
        }
        Ok(())
    }

    fn write_group(&mut self, rows: &RowGroup) -> Result<()> {
        let schema = self.writer.schema_descr();
        let properties = self.writer.properties();
        let encode_leaf = |(position, leaf): (usize, &Leaf)| -> Result<Chunk> {
            let mut bytes = TrackedWrite::new(Vec::new());
            let pages = Box::new(SerializedPageWriter::new(&mut bytes));
            let mut writer = get_column_writer(schema.column(position), Arc::clone(properties), pages);
            encode::write(&mut writer, *leaf, rows)?;
            let metadata = writer.close()?;
            Ok(Chunk { bytes: bytes.into_inner()?.into(), metadata })
        };
        let threads = parallel::threads_for(rows.len() * self.leaves.len());
        let chunks = parallel::map(threads, self.leaves.iter().enumerate(), || (), |(), leaf| encode_leaf(leaf));

        let mut group = self.writer.next_row_group()?;
        for chunk in chunks {
            let Chunk { bytes, metadata } = chunk?;
            group.append_column(&bytes, metadata)?;
        }
        group.close()?;
        Ok(())
    }

    pub fn finish(self, out: &mut impl Write) -> io::Result<()> {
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
