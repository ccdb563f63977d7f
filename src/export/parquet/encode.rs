//! Gives one column's values to Parquet's writer, with the levels that say which rows have them.

use parquet::column::writer::{ColumnWriter, get_typed_column_writer_mut};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;

use super::columns::{Leaf, MapOf, Values};
use super::rows::{Argument, Row, RowBatch};
use crate::trace::model::Value;

/// The values of this many rows are gathered at a time, which keeps them in the processor's cache.
const BATCH_ROWS: usize = 1024;

/// Definition levels. A value is absent if it is null, or if its map is empty.
const ABSENT: i16 = 0;
const PRESENT: i16 = 1;
/// Repetition levels.
const NEW_ROW: i16 = 0;
const SAME_ROW: i16 = 1;

pub fn write(writer: &mut ColumnWriter, leaf: Leaf, rows: &RowBatch) -> Result<()> {
    let mut texts = Texts::default();
    match leaf {
        Leaf::Keys(map) => write_column::<ByteArrayType, _>(
            writer,
            rows,
            |row| arguments(row, map),
            |argument| texts.get(argument.key),
        ),
        Leaf::Values(Values::Map(MapOf::Texts)) => write_column::<ByteArrayType, _>(
            writer,
            rows,
            |row| arguments(row, MapOf::Texts),
            |argument| match argument.value {
                Value::Str(text) => texts.get(text),
                value => value.to_string().into_bytes().into(),
            },
        ),
        Leaf::Values(Values::Map(MapOf::Numbers)) => write_column::<DoubleType, _>(
            writer,
            rows,
            |row| row.arguments().iter().filter_map(|argument| argument.value.as_f64()),
            |number| number,
        ),
        Leaf::Values(Values::Text(of)) => write_column::<ByteArrayType, _>(writer, rows, of, |text| texts.get(text)),
        Leaf::Values(Values::Integer(of) | Values::Timestamp(of)) => {
            write_column::<Int64Type, _>(writer, rows, of, |number| number)
        }
        Leaf::Values(Values::Float(of)) => write_column::<DoubleType, _>(writer, rows, of, |number| number),
        Leaf::Values(Values::Flag(of)) => write_column::<BoolType, _>(writer, rows, of, |flag| flag),
    }
}

fn arguments<'a>(row: Row<'a>, map: MapOf) -> impl Iterator<Item = &'a Argument<'a>> {
    row.arguments().iter().filter(move |argument| map == MapOf::Texts || argument.value.as_f64().is_some())
}

/// `items_of` gives what a row has: one item at most, unless the column is a map's.
fn write_column<'a, T: DataType, I: IntoIterator>(
    writer: &mut ColumnWriter,
    rows: &'a RowBatch,
    items_of: impl Fn(Row<'a>) -> I,
    mut to_value: impl FnMut(I::Item) -> T::T,
) -> Result<()> {
    let writer = get_typed_column_writer_mut::<T>(writer);
    let is_repeated = writer.get_descriptor().max_rep_level() > 0;
    let mut values = Vec::new();
    let mut definitions = Vec::new();
    let mut repetitions = Vec::new();
    let mut rest = rows.iter().peekable();
    while rest.peek().is_some() {
        for row in rest.by_ref().take(BATCH_ROWS) {
            let mut repetition = NEW_ROW;
            for item in items_of(row) {
                values.push(to_value(item));
                definitions.push(PRESENT);
                repetitions.push(repetition);
                repetition = SAME_ROW;
            }
            if repetition == NEW_ROW {
                definitions.push(ABSENT);
                repetitions.push(NEW_ROW);
            }
        }
        writer.write_batch(&values, Some(&definitions), is_repeated.then_some(&repetitions))?;
        values.clear();
        definitions.clear();
        repetitions.clear();
    }
    Ok(())
}

/// The writer takes texts that it can keep. Most recur, so each is copied once.
#[derive(Default)]
struct Texts<'a>(foldhash::HashMap<&'a str, ByteArray>);

impl<'a> Texts<'a> {
    fn get(&mut self, text: &'a str) -> ByteArray {
        self.0.entry(text).or_insert_with(|| text.into()).clone()
    }
}
