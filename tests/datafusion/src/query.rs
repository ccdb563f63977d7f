//! The query, and its plan as DataFusion tells it.

use std::sync::Arc;

use datafusion::physical_plan::{ExecutionPlan, collect};

use crate::glue;
use crate::tables::Tables;

const SQL: &str = "SELECT shops.shop % 3, count(*) FROM shops JOIN sales ON shops.shop = sales.shop \
                   WHERE is_valid(shops.shop, shops.cost) AND is_valid(sales.shop, sales.cost) GROUP BY 1";

pub struct Query {
    plan: Arc<dyn ExecutionPlan>,
    context: Arc<datafusion::execution::TaskContext>,
}

/// One node of a plan.
#[derive(Debug, PartialEq)]
pub struct Operator {
    /// The names of the nodes from the root to this one.
    pub path: Vec<String>,
    pub node: usize,
    pub rows: Option<usize>,
}

impl Query {
    pub async fn plan(tables: &Tables) -> Self {
        let session = tables.session();
        let plan = session.sql(SQL).await.unwrap().create_physical_plan().await.unwrap();
        Self { plan: glue::traced(plan).unwrap(), context: session.task_ctx() }
    }

    pub async fn run(&self) {
        let batches = collect(self.plan.clone(), self.context.clone()).await.unwrap();
        assert_eq!(batches.iter().map(|batch| batch.num_rows()).sum::<usize>(), 3);
    }

    /// By their numbers.
    pub fn operators(&self) -> Vec<Operator> {
        let mut operators = Vec::new();
        add_operators(&self.plan, Vec::new(), &mut operators);
        operators
    }
}

fn add_operators(wrapper: &Arc<dyn ExecutionPlan>, mut path: Vec<String>, operators: &mut Vec<Operator>) {
    let node = wrapper.children()[0];
    path.push(node.name().into());
    for child in node.children() {
        add_operators(child, path.clone(), operators);
    }
    let rows = node.metrics().and_then(|metrics| metrics.output_rows());
    operators.push(Operator { path, node: operators.len(), rows });
}
