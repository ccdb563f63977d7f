//! The data that drives grouping, and its defaults.

use once_cell::sync::Lazy;

/// Which events a side of a [`Rule`] applies to. A string converts to [`Named`](Self::Named).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Events {
    /// Events with exactly this name.
    Named(String),
    /// As a child: any event that has the rule's keys itself, and is neither a parent nor inside one with equal
    /// values. As a parent: any event that has the keys itself.
    Any,
    /// Host events with a `correlation_id`.
    KernelLaunches,
    /// Device events with a `correlation_id`.
    Kernels,
}

impl From<&str> for Events {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

/// Links a child event to the parent event whose arguments have equal values.
///
/// An event that lacks an argument inherits it from the nearest event that it is nested in, but never from outside
/// its pool job. Of several parents with equal values, the child takes the latest that started before it. A child
/// that has a link keeps it.
///
/// ```
/// use traceme::group::Rule;
///
/// // The two sides may call an argument by different keys.
/// let mut rule = Rule::new("request", "query", ["tenant"]);
/// rule.keys.push(("id".into(), "request_id".into()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// The events that may be parents.
    pub parent: Events,
    /// The events that may be children.
    pub child: Events,
    /// The arguments that must match: the parent's key, and the child's.
    pub keys: Vec<(String, String)>,
}

impl Rule {
    /// A rule whose arguments have the same keys on both sides.
    pub fn new<'a>(
        parent: impl Into<Events>,
        child: impl Into<Events>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let keys = keys.into_iter().map(|key| (key.into(), key.into())).collect();
        Self { parent: parent.into(), child: child.into(), keys }
    }

    pub(super) fn is_default(&self) -> bool {
        DEFAULT_RULES.contains(self)
    }
}

/// A kind of event that starts a step. A string converts to [`Named`](Self::Named).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// What [`trace_step!`](crate::trace_step) records, and TensorFlow's and JAX's equivalents: events with `_r`,
    /// `TraceContext`, and the batch scheduler's events.
    Explicit,
    /// Events with exactly this name.
    Named(String),
    /// Each iteration of a TensorFlow loop: the `ExecutorState::Process` events with one `id` and `iter_num`.
    LoopIterations,
    /// Each function call on TensorFlow's async eager executor, with the ops that follow it.
    AsyncExecutor,
}

impl From<&str> for Root {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

/// How to group. The default suits traces of this crate, TensorFlow and JAX; extend it for an executor of your own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Grouping {
    /// The rules that link events, which are tried in order.
    pub rules: Vec<Rule>,
    /// The kinds of root to look for, in order. Only the first kind that occurs in a trace is used.
    pub roots: Vec<Root>,
}

impl Default for Grouping {
    fn default() -> Self {
        let roots = vec![Root::Explicit, "FunctionRun".into(), "SessionRun".into(), Root::LoopIterations];
        Self { rules: DEFAULT_RULES.clone(), roots }
    }
}

const FUNCTIONAL_OPS: [&str; 13] = [
    "CallOp",
    "ParallelForOp",
    "ForeverOp",
    "NumericalGradientOp-EvalRight",
    "NumericalGradientOp-EvalLeft",
    "SymbolicGradientOp",
    "RemoteCallOp",
    "IfOp",
    "CaseOp",
    "WhileOp-EvalCond",
    "WhileOp-StartBody",
    "ForOp",
    "PartitionedCallOp",
];

const TPU_REQUESTS: [&str; 12] = [
    "RunProgramRequest",
    "HostCallbackRequest",
    "TransferH2DRequest",
    "TransferPreprocessedH2DRequest",
    "TransferD2HRequest",
    "OnDeviceSendRequest",
    "OnDeviceRecvRequest",
    "OnDeviceSendRecvLocalRequest",
    "OnDeviceSendRequestMulti",
    "OnDeviceRecvRequestMulti",
    "CustomWait",
    "PjrtAsyncWait",
];

pub(super) static DEFAULT_RULES: Lazy<Vec<Rule>> = Lazy::new(|| {
    const PROCESS: &str = "ExecutorState::Process";
    const EXECUTOR: [&str; 2] = [PROCESS, "ExecutorDoneCallback"];
    let mut rules = Vec::new();
    // These rules come first, as a function's own step id is closer to its nodes than one that a run inherits.
    for op in FUNCTIONAL_OPS {
        for child in EXECUTOR {
            let keys = vec![("function_step_id".into(), "id".into())];
            rules.push(Rule { parent: op.into(), child: child.into(), keys });
        }
    }
    for run in ["FunctionRun", "SessionRun"] {
        rules.extend(EXECUTOR.map(|child| Rule::new(run, child, ["id"])));
    }
    let in_iteration = ["IteratorGetNextOp::DoCompute", "IteratorGetNextAsOptionalOp::DoCompute", "TpuExecuteOp"];
    rules.extend(in_iteration.map(|child| Rule::new(PROCESS, child, ["id", "iter_num"])));
    rules.push(Rule::new(Events::KernelLaunches, Events::Kernels, ["correlation_id"]));
    rules.push(Rule::new("LocalExecutable::ExecuteOnLocalDevices", "LocalExecutable::Execute", ["run_id"]));
    rules.extend(TPU_REQUESTS.map(|child| Rule::new("EnqueueRequestLocked", child, ["request_id", "queue_addr"])));
    rules.push(Rule::new("DoEnqueueProgram", "CompleteCallbacks", ["device_ordinal", "queue_id", "run_id"]));
    rules
});
