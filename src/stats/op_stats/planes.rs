//! The stats of a plane.

use crate::trace::model::{Plane, Trace, Value};

pub fn plane_value<'a>(trace: &'a Trace, plane: &Plane, name: &str) -> Option<Value<'a>> {
    trace.value(plane.stat(trace.strings.find(name)?)?)
}

pub fn plane_number(trace: &Trace, plane: &Plane, name: &str) -> Option<f64> {
    plane_value(trace, plane, name)?.as_f64()
}
