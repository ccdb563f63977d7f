//! The graph that the example runs. The deep branch sets the step time; the other two have slack.
//!
//! ```text
//!            ┌─ deep1 ─ deep2 ─ deep3 ───┐
//! normalize ─┼─ wide ────────────────────┼─ merge ─ logits ─ softmax
//!            └─ embed (on the device) ───┘
//! ```

use std::sync::Arc;

use crate::device::Device;
use crate::graph::{Graph, Inputs, Kernel, NodeId};
use crate::matrix::Matrix;

pub const BATCH: usize = 64;
const FEATURES: usize = 128;
const HIDDEN: usize = 192;
const MERGED: usize = 96;
const CLASSES: usize = 32;

#[traceme::trace("load batch", rows = BATCH)]
pub fn load_batch(step: u32) -> Matrix {
    Matrix::random(BATCH, FEATURES, step)
}

pub fn build(device: Device) -> Graph {
    let mut graph = Graph::default();
    let input = graph.add("normalize", "LayerNorm", &[], Kernel::inline(|inputs| Ok(inputs[0].normalize())));

    let deep = dense(&mut graph, "deep1", input, FEATURES, HIDDEN);
    let deep = dense(&mut graph, "deep2", deep, HIDDEN, HIDDEN);
    let deep = dense(&mut graph, "deep3", deep, HIDDEN, MERGED);

    let wide = matmul(&mut graph, "wide", input, FEATURES, MERGED);

    let table = Arc::new(Matrix::random(FEATURES, MERGED, "embed"));
    let on_device = move |inputs: Inputs, done| {
        let table = Arc::clone(&table);
        device.submit(move || inputs[0].multiply(&table), done);
    };
    let embed = graph.add("embed", "DeviceMatMul", &[input], Kernel::asynchronous(on_device));

    let sum = Kernel::inline(|inputs| inputs[0].add(&inputs[1])?.add(&inputs[2]));
    let merged = graph.add("merge", "AddN", &[deep, wide, embed], sum);
    let logits = matmul(&mut graph, "logits", merged, MERGED, CLASSES);
    graph.add("softmax", "Softmax", &[logits], Kernel::inline(|inputs| Ok(inputs[0].softmax())));
    graph
}

fn matmul(graph: &mut Graph, name: &str, input: NodeId, rows: usize, columns: usize) -> NodeId {
    let weights = Matrix::random(rows, columns, name);
    graph.add(name, "MatMul", &[input], Kernel::inline(move |inputs| inputs[0].multiply(&weights)))
}

fn dense(graph: &mut Graph, name: &str, input: NodeId, rows: usize, columns: usize) -> NodeId {
    let product = matmul(graph, &format!("{name}/matmul"), input, rows, columns);
    graph.add(&format!("{name}/relu"), "Relu", &[product], Kernel::inline(|inputs| Ok(inputs[0].relu())))
}
