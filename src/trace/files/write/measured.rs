//! One file: measuring it, and then streaming it out.

use std::io::{self, Write};
use std::mem;
use std::ops::Range;

use super::blocks::{self, BATCH_BYTES, Block, block_ranges, overlap, size_of_blocks};
use super::ordered;
use super::writer::XSpaceWriter;
use crate::base::parallel;
use crate::trace::files::schema::xspace;
use crate::trace::files::wire::{ByteCursor, Sink, Size};

/// The most threads that encode. More would only queue behind the one that writes.
const MOST_THREADS: usize = 4;

/// A file whose size is known, ready to write.
pub struct MeasuredFile<'a> {
    writer: &'a XSpaceWriter<'a>,
    blocks: Vec<Block>,
    /// What follows the last block.
    ending: Vec<u8>,
}

impl<'a> MeasuredFile<'a> {
    pub fn whole(writer: &'a XSpaceWriter) -> Self {
        Self::new(writer, 0..writer.trace.events.len(), None)
    }

    /// A file with every plane and line, but only these events, and `note` as its first warning.
    pub fn new(writer: &'a XSpaceWriter, events: Range<usize>, note: Option<&str>) -> Self {
        let trace = writer.trace;
        let mut blocks = measure_blocks(writer, &events);
        let mut line_sizes = vec![0; trace.lines.len()];
        for block in &blocks {
            line_sizes[block.line] += block.events_size;
        }

        // The bytes since the last block, which go before the next.
        let mut pending = Vec::new();
        if let Some(note) = note {
            pending.bytes(xspace::WARNINGS, note.as_bytes());
        }
        let mut unplaced = blocks.iter_mut().peekable();
        for (index, plane) in trace.planes.iter().enumerate() {
            let fields = writer.plane_fields(index, &events);
            let mut plane_size = fields.len();
            let mut line_heads = Vec::with_capacity(plane.lines.len());
            for line in plane.lines.clone() {
                let head = writer.line_head(index, line, line_sizes[line], events.start == 0);
                plane_size += head.len() + line_sizes[line];
                line_heads.push(head);
            }
            pending.head(xspace::PLANES, plane_size);
            pending.raw(&fields);
            for (line, head) in plane.lines.clone().zip(&line_heads) {
                pending.raw(head);
                while let Some(block) = unplaced.next_if(|block| block.line == line) {
                    block.before = mem::take(&mut pending);
                }
            }
        }
        put_texts(&mut pending, xspace::ERRORS, &trace.errors);
        put_texts(&mut pending, xspace::WARNINGS, &trace.warnings);
        put_texts(&mut pending, xspace::HOSTNAMES, &trace.hostnames);
        pending.raw(&trace.unknown_fields);
        Self { writer, blocks, ending: pending }
    }

    /// The size of the file, in bytes.
    pub fn size(&self) -> usize {
        size_of_blocks(&self.blocks) + self.ending.len()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_blocks(out)?;
        out.write_all(&self.ending)?;
        out.flush()
    }

    fn write_blocks(&self, out: &mut dyn Write) -> io::Result<()> {
        let events = self.blocks.iter().map(|block| block.events.len()).sum();
        let threads = parallel::threads_for(events).min(MOST_THREADS);
        ordered::write(threads, blocks::batches(&self.blocks), |batch, bytes| self.encode(batch, bytes), out)
    }

    /// Encodes a batch into `bytes`, replacing what was there.
    fn encode(&self, batch: &[Block], bytes: &mut Vec<u8>) {
        let size = size_of_blocks(batch) + ByteCursor::SLACK;
        if bytes.capacity() < size {
            // Large enough for the later batches too, as growing would leave the old memory resident.
            *bytes = Vec::with_capacity(size.max(BATCH_BYTES + ByteCursor::SLACK));
        }
        bytes.resize(size, 0);
        let mut out = ByteCursor::new(bytes);
        for block in batch {
            out.raw(&block.before);
            out = self.writer.encode_events(out, block);
        }
        let len = out.position();
        bytes.truncate(len);
    }
}

/// The blocks that hold these events, with nothing before them yet.
fn measure_blocks(writer: &XSpaceWriter, events: &Range<usize>) -> Vec<Block> {
    let trace = writer.trace;
    let mut blocks = Vec::new();
    for (index, plane) in trace.planes.iter().enumerate() {
        for line in plane.lines.clone() {
            for events in block_ranges(overlap(&trace.lines[line].events, events)) {
                blocks.push(Block { before: Vec::new(), plane: index, line, events, events_size: 0 });
            }
        }
    }
    let measure = |block: &mut Block| block.events_size = encoded_size(writer, block);
    parallel::each(parallel::threads_for(events.len()), blocks.iter_mut(), measure);

    let mut fitting = Vec::with_capacity(blocks.len());
    for block in blocks {
        cut_to_fit(writer, block, &mut fitting);
    }
    fitting
}

fn encoded_size(writer: &XSpaceWriter, block: &Block) -> usize {
    let Size(size) = writer.encode_events(Size(0), block);
    size
}

/// Adds a measured block to `fitting`, in pieces if long arguments make it larger than a batch.
fn cut_to_fit(writer: &XSpaceWriter, block: Block, fitting: &mut Vec<Block>) {
    if block.events_size <= BATCH_BYTES || block.events.len() == 1 {
        fitting.push(block);
        return;
    }
    let piece_count = block.events_size.div_ceil(BATCH_BYTES);
    let piece_length = (block.events.len() / piece_count).max(1);
    for events in parallel::blocks(block.events.clone(), piece_length) {
        let mut piece = Block { before: Vec::new(), events, ..block };
        piece.events_size = encoded_size(writer, &piece);
        cut_to_fit(writer, piece, fitting);
    }
}

fn put_texts(out: &mut Vec<u8>, field: u64, texts: &[String]) {
    for text in texts {
        out.bytes(field, text.as_bytes());
    }
}
