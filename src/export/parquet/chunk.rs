//! One column of the row group that is being written, which may take the rows of several traces.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::errors::Result;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::columns::Leaf;
use super::encode;
use super::rows::RowBatch;

pub struct Chunk {
    leaf: Leaf,
    writer: ColumnWriter<'static>,
    pages: Pages,
}

/// The encoded pages. A column's writer owns what it writes to and never gives it back, so they are shared.
#[derive(Clone)]
struct Pages(Arc<Mutex<TrackedWrite<Vec<u8>>>>);

impl PageWriter for Pages {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec> {
        SerializedPageWriter::new(&mut self.0.lock()).write_page(page)
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Chunk {
    pub fn new(leaf: Leaf, column: ColumnDescPtr, properties: WriterPropertiesPtr) -> Self {
        let pages = Pages(Arc::new(Mutex::new(TrackedWrite::new(Vec::new()))));
        Self { leaf, writer: get_column_writer(column, properties, Box::new(pages.clone())), pages }
    }

    pub fn add(&mut self, rows: &RowBatch) -> Result<()> {
        encode::write(&mut self.writer, self.leaf, rows)
    }

    pub fn finish(self) -> Result<(Bytes, ColumnCloseResult)> {
        let metadata = self.writer.close()?;
        let pages = mem::replace(&mut *self.pages.0.lock(), TrackedWrite::new(Vec::new()));
        Ok((pages.into_inner()?.into(), metadata))
    }
}
