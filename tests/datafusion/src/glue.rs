use std::{any::Any, fmt, sync::Arc};

use datafusion::common::runtime::JoinSetTracer;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion as Next};
use datafusion::physical_plan::{stream::RecordBatchStreamAdapter, *};
use datafusion::{error::Result, execution::TaskContext};
use futures::{TryStreamExt, future::BoxFuture};

type Plan = Arc<dyn ExecutionPlan>;
type Visitor<'a> = &'a mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<Next>;
type Future = BoxFuture<'static, Box<dyn Any + Send>>;
type Job = Box<dyn FnOnce() -> Box<dyn Any + Send> + Send>;

/// Wraps each node of a plan, and numbers them from the leaves up.
pub fn traced(plan: Plan) -> Result<Plan> {
    let mut numbers = 0..;
    Ok(plan.transform_up(|node| Ok(Transformed::yes(Arc::new(Node(node, numbers.next().unwrap())))))?.data)
}

#[derive(Debug)]
struct Node(Plan, u32);

impl ExecutionPlan for Node {
    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let inner = Arc::clone(&self.0);
        // It starts in its first poll, so that the tasks which it spawns are its own.
        let batches = futures::stream::once(async move { inner.execute(partition, context) }).try_flatten();
        let counted = batches.inspect_ok(|batch| traceme::trace_add!(rows = batch.num_rows()));
        let task = traceme::trace_task!(self.0.name(), node = self.1, partition).wrap(counted);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), task)))
    }
    fn name(&self) -> &str { "Traced" }
    fn properties(&self) -> &Arc<PlanProperties> { self.0.properties() }
    fn children(&self) -> Vec<&Plan> { vec![&self.0] }
    fn with_new_children(self: Arc<Self>, new: Vec<Plan>) -> Result<Plan> { Ok(Arc::new(Self(new[0].clone(), self.1))) }
    fn apply_expressions(&self, _: Visitor) -> Result<Next> { Ok(Next::Continue) }
}

impl DisplayAs for Node {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result { f.write_str("Traced") }
}

/// Keeps what DataFusion spawns in its query.
pub struct Spawns;

impl JoinSetTracer for Spawns {
    fn trace_future(&self, future: Future) -> Future { Box::pin(traceme::trace_task!("spawned").wrap(future)) }
    fn trace_block(&self, job: Job) -> Job { job }
}
