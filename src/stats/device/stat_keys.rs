//! The stats that describe devices' ops and TensorFlow's functions, looked up once for a trace.

use std::str::FromStr;

use crate::trace::model::{Event, Stat, StatKind, Str, Trace, names};

/// A stat's key, or `None` if the trace has no stat of this name.
pub type Key = Option<Str>;

macro_rules! keys {
    ($($name:ident)*) => {
        pub struct Keys { $(pub $name: Key),* }

        impl Keys {
            pub fn new(trace: &Trace) -> Self {
                Self { $($name: trace.strings.find(stringify!($name))),* }
            }
        }
    };
}

keys! {
    hlo_op hlo_module hlo_category program_id deduplicated_name flops model_flops bytes_accessed memory_access_breakdown
    kernel_details memcpy_details equation shape tf_function_call tracing_count
    symbol_id source_stack
}

/// The event's own stat, or else its type's.
#[inline]
pub fn stat(trace: &Trace, event: &Event, key: Key) -> Option<Stat> {
    let key = key?;
    if let Some(own) = trace.stat(event, key) {
        return Some(own);
    }
    let details = trace.types[event.ty as usize].details.as_ref()?;
    details.stats.iter().find(|stat| stat.key == key).copied()
}

/// A stat's text, unless it is empty.
#[inline]
pub fn text(trace: &Trace, event: &Event, key: Key) -> Option<Str> {
    stat(trace, event, key)?.as_text().filter(|text| *text != names::EMPTY)
}

/// A stat as a quantity: 0 if it is absent or negative.
pub fn amount(trace: &Trace, event: &Event, key: Key) -> u64 {
    let Some(stat) = stat(trace, event, key) else { return 0 };
    match stat.kind {
        StatKind::Uint => stat.bits,
        StatKind::Float => f64::from_bits(stat.bits) as u64,
        _ => trace.integer(stat).map_or(0, |amount| amount.max(0) as u64),
    }
}

pub fn is_eager(trace: &Trace, event: &Event) -> bool {
    trace.int(event, names::IS_EAGER).is_some_and(|mark| mark != 0)
}

/// The text of each `name:value` token with this name, in stats such as `kernel_details`.
pub fn tokens<'a>(details: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    details.split_whitespace().filter_map(move |token| token.strip_prefix(name)?.strip_prefix(':'))
}

/// The value of the first `name:value` token with this name that parses as a number.
pub fn number_in<T: FromStr>(details: &str, name: &str) -> Option<T> {
    tokens(details, name).find_map(|value| value.parse().ok())
}
