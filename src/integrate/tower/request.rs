//! What is recorded of one request.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use http::StatusCode;
use traceme_core::__private::{Key, Kind, Name, Place, Role, Site, TaskSpans, admit, begin_task as begin_task_spans};
use traceme_core::__runtime::IS_OFF;
use traceme_core::activity::{self, Activity};

use super::ids::Ids;
use super::kind::RequestKind;
use crate::trace::model::names::REQUEST_MODULE;
use crate::{ArgValue, Link, Task};

pub const LEVEL: u8 = 1;
pub const PLACE: Place = Place { module: REQUEST_MODULE, file: file!(), line: line!() };
const CATEGORY: &str = "Http";
/// A job that nobody queued. As one, a request stays out of any step that it begins in, such as an accept loop's.
const NO_JOB: u64 = 0;

static TASK: Site = Site::new(
    Kind::Span,
    Name::Chosen(""),
    &[
        Key::Role(Role::Name),
        Key::Role(Role::Task),
        Key::Role(Role::RunsJob),
        Key::Role(Role::Root),
        Key::Arg("step_num"),
        Key::Arg("request_id"),
        Key::Arg("trace_id"),
    ],
    PLACE,
);

static ACTIVITY: Site = Site::new(
    Kind::Activity,
    Name::Chosen(""),
    &[
        Key::Role(Role::Name),
        Key::Role(Role::Category),
        Key::Arg("request"),
        Key::Arg("request_id"),
        Key::Arg("trace_id"),
    ],
    PLACE,
);

/// One count for all layers, so that no two steps of a process share a name.
pub fn next_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    if IS_OFF { 0 } else { NEXT.fetch_add(1, Relaxed) }
}

pub fn begin_task(kind: &RequestKind, number: u64, ids: Ids) -> Task {
    let link = Link::new();
    let spans = match admit(&TASK, LEVEL) {
        Some(site) => {
            let name = ArgValue::Display(kind);
            begin_task_spans(
                site,
                (&name, (&link.id(), (&NO_JOB, (&1_i64, (&number, (&ids.request_id, (&ids.trace_id, ()))))))),
            )
        }
        None => TaskSpans::NONE,
    };
    Task::__new(&TASK, LEVEL, spans).__with_link(link)
}

pub fn begin_activity(kind: &RequestKind, number: u64, ids: Ids) -> Activity {
    if !activity::enabled(LEVEL) {
        return Activity::default();
    }
    let title = ArgValue::Display(kind);
    activity::begin_outside_captures(
        &ACTIVITY,
        LEVEL,
        (&title, (&CATEGORY, (&number, (&ids.request_id, (&ids.trace_id, ()))))),
    )
}

/// There is no status if the service gave an error.
pub fn add_outcome(task: &mut Task, status: Option<StatusCode>) {
    if let Some(status) = status {
        task.arg("status", status.as_u16());
    }
    if status.is_none_or(|status| status.is_server_error()) {
        task.arg("error", true);
    }
}
