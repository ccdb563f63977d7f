//! The table's columns. Their types are those that DuckDB and Spark both read without options.

use super::rows::Row;

pub struct Column {
    pub name: &'static str,
    pub values: Values,
}

/// A column's type, and how a row gives its value.
#[derive(Clone, Copy)]
pub enum Values {
    Text(for<'a> fn(Row<'a>) -> Option<&'a str>),
    Integer(fn(Row) -> Option<i64>),
    /// Microseconds of Unix time. Spark does not read a timestamp in nanoseconds.
    Timestamp(fn(Row) -> Option<i64>),
    Float(fn(Row) -> Option<f64>),
    Flag(fn(Row) -> Option<bool>),
    /// The row's arguments. A column for each key would make the schema differ between hosts, and keys have no bound.
    Map(MapOf),
}

#[derive(Clone, Copy, PartialEq)]
pub enum MapOf {
    /// Every argument, as text.
    Texts,
    /// The arguments that are numbers.
    Numbers,
}

/// What Parquet stores as one column. A map is two of them.
#[derive(Clone, Copy)]
pub enum Leaf {
    Keys(MapOf),
    Values(Values),
}

const fn column(name: &'static str, values: Values) -> Column {
    Column { name, values }
}

pub const COLUMNS: &[Column] = &[
    column("host", Values::Text(|row| Some(row.host()))),
    column("machine", Values::Text(|row| row.process().machine)),
    column("process", Values::Text(|row| row.process().name)),
    column("process_id", Values::Integer(|row| row.process().id)),
    column("device", Values::Text(|row| row.device())),
    column("thread", Values::Text(|row| Some(row.thread()))),
    column("thread_id", Values::Integer(|row| row.thread_id())),
    column("id", Values::Integer(|row| Some(row.id()))),
    column("parent_id", Values::Integer(|row| row.parent_id())),
    column("step_id", Values::Integer(|row| row.step_id())),
    column("step", Values::Text(|row| Some(row.step()?.name()))),
    column("step_kind", Values::Text(|row| Some(row.step()?.kind()))),
    column("step_number", Values::Integer(|row| row.step()?.number())),
    column("kind", Values::Text(|row| Some(row.kind()))),
    column("name", Values::Text(|row| Some(row.name()))),
    column("category", Values::Text(|row| row.source().category)),
    column("module", Values::Text(|row| row.source().module)),
    column("file", Values::Text(|row| row.source().file)),
    column("line", Values::Integer(|row| row.source().line.map(i64::from))),
    column("start_time", Values::Timestamp(|row| Some(row.start_unix_ns()?.div_euclid(1000)))),
    column("start_unix_ns", Values::Integer(|row| row.start_unix_ns())),
    column("start_ns", Values::Float(|row| Some(row.start_ns()))),
    column("duration_ns", Values::Float(|row| Some(row.duration_ns()))),
    column("self_ns", Values::Float(|row| row.self_ns())),
    column("waiting_ns", Values::Float(|row| row.waiting_ns())),
    column("step_duration_ns", Values::Float(|row| row.step_duration_ns())),
    column("unfinished", Values::Flag(|row| Some(row.is_unfinished()))),
    column("args", Values::Map(MapOf::Texts)),
    column("numbers", Values::Map(MapOf::Numbers)),
];

impl Values {
    pub fn are_integers(self) -> bool {
        matches!(self, Self::Integer(_) | Self::Timestamp(_))
    }
}

impl Column {
    /// In the syntax of Parquet's schemas.
    pub fn declaration(&self) -> String {
        let name = self.name;
        let map = |value: &str| {
            format!(
                "required group {name} (MAP) {{ repeated group key_value {{ required binary key (STRING); {value} }} }}"
            )
        };
        match self.values {
            Values::Text(_) => format!("optional binary {name} (STRING);"),
            Values::Integer(_) => format!("optional int64 {name};"),
            Values::Timestamp(_) => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
            Values::Float(_) => format!("optional double {name};"),
            Values::Flag(_) => format!("optional boolean {name};"),
            Values::Map(MapOf::Texts) => map("required binary value (STRING);"),
            Values::Map(MapOf::Numbers) => map("required double value;"),
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        match self.values {
            Values::Map(map) => vec![Leaf::Keys(map), Leaf::Values(self.values)],
            values => vec![Leaf::Values(values)],
        }
    }
}
