//! The trace in memory, which the collector and the file reader make and all analysis works on.

mod edit;
mod event;
mod excerpt;
mod extent;
mod groups;
pub mod heap;
mod kind;
pub(crate) mod lanes;
pub(crate) mod names;
mod nesting;
pub(crate) mod op_name;
mod overview;
mod period;
mod readings;
pub(crate) mod samples;
mod shares;
pub(crate) mod states;
mod step_id;
mod step_match;
mod str_id;
mod strings;
mod trace;

pub use event::Value;
pub(crate) use event::{Event, Flags, Stat, StatKind};
pub(crate) use excerpt::{Excerpt, Window};
pub use kind::EventKind;
pub(crate) use nesting::{Interval, Nesting};
pub(crate) use overview::Overview;
pub use period::Period;
pub(crate) use readings::{Change, Readings, Resident, Seen};
pub(crate) use shares::{Section, Shares};
pub(crate) use step_id::StepId;
pub(crate) use step_match::{StepSet, StepTiming, TimedStep};
pub(crate) use str_id::Str;
pub(crate) use strings::Strings;
pub(crate) use trace::{CallSite, DeviceKind, EventType, Group, Line, Plane, StatType, Trace, TypeDetails};
