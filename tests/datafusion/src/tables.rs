//! The tables and the function of the query, with knobs for making them slow.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{AsArray, BooleanArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::{SessionConfig, SessionContext};
use futures::{StreamExt, stream};

pub const PARTITIONS: usize = 4;
const ROWS: i64 = 64;

/// One partition of a table.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub batches: usize,
    /// How long `is_valid` computes for each batch.
    pub work: Duration,
    /// How long the source waits for each.
    pub latency: Duration,
}

#[derive(Clone, Copy)]
pub struct Tables {
    pub shops: [Part; PARTITIONS],
    pub sales: [Part; PARTITIONS],
}

impl Tables {
    pub const USUAL: Self = Self {
        shops: [Part { batches: 1, work: Duration::ZERO, latency: Duration::ZERO }; PARTITIONS],
        sales: [Part { batches: 6, work: Duration::from_millis(2), latency: Duration::ZERO }; PARTITIONS],
    };

    pub fn session(&self) -> SessionContext {
        let config = SessionConfig::new().with_target_partitions(PARTITIONS).with_batch_size(ROWS as usize);
        let session = SessionContext::new_with_config(config);
        let schema =
            Arc::new(Schema::new(["shop", "cost"].map(|name| Field::new(name, DataType::Int64, false)).to_vec()));
        for (name, parts) in [("shops", self.shops), ("sales", self.sales)] {
            let sources =
                parts.map(|part| Arc::new(Source { schema: schema.clone(), part }) as Arc<dyn PartitionStream>);
            let table = StreamingTable::try_new(schema.clone(), sources.to_vec()).unwrap();
            session.register_table(name, Arc::new(table)).unwrap();
        }
        let arguments = vec![DataType::Int64; 2];
        session.register_udf(create_udf(
            "is_valid",
            arguments,
            DataType::Boolean,
            Volatility::Immutable,
            Arc::new(is_valid),
        ));
        session
    }
}

/// Computes for as many microseconds as the second column says, and passes three shops in four.
fn is_valid(arguments: &[ColumnarValue]) -> datafusion::error::Result<ColumnarValue> {
    let columns = ColumnarValue::values_to_arrays(arguments)?;
    let work = Duration::from_micros(columns[1].as_primitive::<Int64Type>().value(0) as u64);
    let started = std::time::Instant::now();
    while started.elapsed() < work {}
    let shops = columns[0].as_primitive::<Int64Type>();
    Ok(ColumnarValue::Array(Arc::new(BooleanArray::from_unary(shops, |shop| shop % 4 != 0))))
}

#[derive(Debug)]
struct Source {
    schema: SchemaRef,
    part: Part,
}

impl PartitionStream for Source {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Part { batches, work, latency } = self.part;
        let shops = Int64Array::from_iter_values(0..ROWS);
        let costs = Int64Array::from_value(work.as_micros() as i64, ROWS as usize);
        let batch = RecordBatch::try_new(self.schema.clone(), vec![Arc::new(shops), Arc::new(costs)]).unwrap();
        let read = move |batch| async move {
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            Ok(batch)
        };
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), stream::iter(vec![batch; batches]).then(read)))
    }
}
