//! The names that the format gives a meaning to.

use super::str_id::Str;

macro_rules! well_known {
    ($($constant:ident = $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, dead_code)]
        enum Position { $($constant),* }
        // Some are only ever reached as part of a range.
        $(#[allow(dead_code)] pub const $constant: Str = Str(Position::$constant as u32);)*
        /// Interned first, in this order, in every trace.
        pub const WELL_KNOWN: &[&str] = &[$($text),*];
    };
}

well_known! {
    EMPTY = "",

    // The keys from here to `TF_OP` steer analysis, so a user's argument may not take them.
    PRODUCER_TYPE = "_pt",
    PRODUCER_ID = "_p",
    CONSUMER_TYPE = "_ct",
    CONSUMER_ID = "_c",
    FURTHER_CONSUMER_IDS = "_more_c",
    WOKEN_TASK = "_wakes",
    PRODUCER_PROCESS = "_pid",
    RULE_PARENT = "_rule_p",
    RULE_CHILD = "_rule_c",
    ROOT_LEVEL = "_r",
    ASYNC = "_a",
    WAIT = "_wait",
    UNFINISHED = "_unfinished",
    PARTIAL = "_partial",
    ACTIVITY = "_activity",
    CANCELLED = "_cancelled",
    PRELUDE = "_prelude",
    ITEM = "_item",
    INSTRUMENTED = "_instrumented",
    UNDECIDED = "_undecided",
    ENTRY_OF = "_entry_of",
    TRACK = "_track",
    ALLOCATIONS = "_allocations",
    ALLOCATED_BYTES = "_allocated_bytes",
    SUMS = "_sums",
    STAGE_ID = "_ipl_stage_id",
    STAGE_NAME = "_ipl_stage_name",
    STAGE_CATEGORY = "_ipl_stage_cat",
    GROUP_ID = "group_id",
    STEP_NAME = "step_name",
    IS_EAGER = "is_eager",
    FLOW = "flow",
    TF_OP = "tf_op",

    ID = "id",
    STEP_NUM = "step_num",
    ITER_NUM = "iter_num",
    GRAPH_TYPE = "graph_type",
    IS_FUNC = "is_func",
    CORRELATION_ID = "correlation_id",
    VALUE = "value",
    ERROR = "error",
    TRUE = "true",
    FALSE = "false",
    BOOL = "bool",
    LOST = "<lost>",
    NO_CATEGORY = "Miscellaneous",
    UNNAMED_TASK = "task",

    SITE_LEVEL = "_level",
    SITE_MODULE = "_module",
    SITE_SOURCE = "source",
    THREAD_IDS = "_thread_ids",
    THREAD_STATES = "_thread_states",

    TASK_WAKERS = "_task_wakers",
    COUNTS_ALLOCATIONS = "_counts_allocations",
    PROCESS_ID = "process_id",
    PROFILE_START = "profile_start_time",
    PROFILE_STOP = "profile_stop_time",
    DROPPED_EVENTS = "dropped_events",
    DROPPED_ARGUMENTS = "dropped_arguments",
    OVERWRITTEN_EVENTS = "overwritten_events",
    REVERSED_RANGES = "reversed_ranges",
    OUTSIDE_RANGES = "outside_ranges",
    PROCESS_NAME = "process_name",
    FLIGHT_RECORDER = "flight_recorder",
    HELD_SINCE = "held_since_time",
    HELD_UNTIL = "held_until_time",
    TRIGGER = "dump_trigger",
    TRIGGER_TIME = "dump_trigger_time",
    TRIGGER_LENGTH = "dump_trigger_length",

    POOL_RECORD = "ThreadpoolListener::Record",
    START_REGION = "ThreadpoolListener::StartRegion",
    STOP_REGION = "ThreadpoolListener::StopRegion",
    REGION = "ThreadpoolListener::Region",
    SPAN_START = "traceme::SpanStart",
    EARLIER_POLL = "traceme::EarlierPoll",
    WAKE = "traceme::Wake",
    TRACE_CONTEXT = "TraceContext",
    FUNCTION_RUN = "FunctionRun",
    SESSION_RUN = "SessionRun",
    RUN_GRAPH = "RunGraph",
    EXECUTOR_PROCESS = "ExecutorState::Process",
    EAGER_EXECUTE = "EagerExecute",
    EAGER_KERNEL_EXECUTE = "EagerKernelExecute",
    KERNEL_LAUNCH = "KernelLaunch",
    KERNEL_EXECUTE = "KernelExecute",
    PROCESS_BATCH = "ProcessBatch",
    ORBAX_PROCESS_BATCH = "OrbaxServing::ProcessBatch",
    BATCHING_SESSION_RUN = "BatchingSessionRun",
}

pub fn text_of(well_known: Str) -> &'static str {
    WELL_KNOWN[well_known.index()]
}

pub fn is_reserved_key(key: Str) -> bool {
    (PRODUCER_TYPE..=TF_OP).contains(&key)
}

/// Events that only tie others together, and are nobody's work.
pub fn is_marker(name: Str) -> bool {
    (POOL_RECORD..=WAKE).contains(&name)
}

pub const HOST_PLANE: &str = "/host:CPU";
pub const ENVIRONMENT_PLANE: &str = "Task Environment";
/// The module of the events that the tower layer records.
pub const REQUEST_MODULE: &str = "traceme::tower";
/// What the name of a streamed body's span has before the kind of its request.
pub const BODY_PREFIX: &str = "body of ";
/// The line of the polls that stand in for those which a ring has lost.
pub const STAND_IN_LINE: &str = "earlier polls";
pub const COUNTER_LINE: &str = "_counters_";

/// Values of `_pt` and `_ct`.
pub mod link_type {
    pub const GENERIC: i64 = 0;
    pub const KERNEL_LAUNCH: i64 = 9;
    pub const THREAD_POOL: i64 = 15;
    /// The last that XProf has a label for.
    pub const LAST_KNOWN: i64 = 17;
    /// Ours: from a task to each of its polls.
    pub const POLL: i64 = 100;
}
