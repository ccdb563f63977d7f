//! The sums of a row's events.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::trace::model::{Event, Str, Trace};

/// By key, within one trace.
#[derive(Default)]
pub struct SumTally(HashMap<Str, f64>);

impl SumTally {
    #[inline]
    pub fn add_event(&mut self, trace: &Trace, event: &Event) {
        for stat in trace.sums_of(event) {
            if let Some(number) = trace.value(stat).and_then(|value| value.as_f64()) {
                add(self.0.entry(stat.key).or_default(), number);
            }
        }
    }

    pub fn finish(self, trace: &Trace) -> BTreeMap<String, f64> {
        self.0.into_iter().map(|(key, sum)| (trace.strings[key].into(), sum)).collect()
    }
}

/// A row's figures are never NaN or infinite, so what would make one so is left out.
pub fn add(sum: &mut f64, number: f64) {
    if (*sum + number).is_finite() {
        *sum += number;
    }
}

/// Writes whole numbers as integers, which is what a script expects of a count.
#[cfg(feature = "serde")]
pub fn serialize<S: serde::Serializer>(sums: &BTreeMap<String, f64>, serializer: S) -> Result<S::Ok, S::Error> {
    use serde::ser::SerializeMap;

    let mut object = serializer.serialize_map(Some(sums.len()))?;
    for (key, sum) in sums {
        if *sum as i64 as f64 == *sum {
            object.serialize_entry(key, &(*sum as i64))?;
        } else {
            object.serialize_entry(key, sum)?;
        }
    }
    object.end()
}
