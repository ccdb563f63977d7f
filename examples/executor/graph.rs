//! A graph of operations on matrices.

use std::sync::Arc;

use crate::matrix::Matrix;

pub type NodeId = usize;
pub type Inputs = Vec<Arc<Matrix>>;
/// A kernel's output, or why it has none.
pub type KernelResult = Result<Matrix, String>;
pub type Callback = Box<dyn FnOnce(KernelResult) + Send>;

pub enum Kernel {
    /// Returns its result.
    Inline(Box<dyn Fn(Inputs) -> KernelResult + Send + Sync>),
    /// Returns at once, and gives its result to the callback later, on any thread.
    Async(Box<dyn Fn(Inputs, Callback) + Send + Sync>),
}

impl Kernel {
    pub fn inline(kernel: impl Fn(Inputs) -> KernelResult + Send + Sync + 'static) -> Self {
        Self::Inline(Box::new(kernel))
    }

    pub fn asynchronous(kernel: impl Fn(Inputs, Callback) + Send + Sync + 'static) -> Self {
        Self::Async(Box::new(kernel))
    }
}

pub struct Node {
    pub name: String,
    pub op: &'static str,
    pub kernel: Kernel,
    pub inputs: Vec<NodeId>,
    pub consumers: Vec<NodeId>,
}

/// A node with no inputs is given the step's batch. The last node's output is the step's.
#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

impl Graph {
    /// Inputs are earlier nodes, so there can be no cycle.
    pub fn add(&mut self, name: &str, op: &'static str, inputs: &[NodeId], kernel: Kernel) -> NodeId {
        let id = self.nodes.len();
        inputs.iter().for_each(|input| self.nodes[*input].consumers.push(id));
        self.nodes.push(Node { name: name.to_owned(), op, kernel, inputs: inputs.to_vec(), consumers: Vec::new() });
        id
    }

    /// Makes a node do its work `times` times over.
    pub fn slow_down(&mut self, name: &str, times: u32) -> Result<(), String> {
        let is_inline = |node: &Node| matches!(node.kernel, Kernel::Inline(_));
        let names: Vec<_> = self.nodes.iter().filter(|node| is_inline(node)).map(|node| node.name.clone()).collect();
        let Some(Kernel::Inline(kernel)) =
            self.nodes.iter_mut().find(|node| node.name == name).map(|node| &mut node.kernel)
        else {
            return Err(format!("cannot slow down {name:?}; the nodes that can be are {}", names.join(", ")));
        };
        let once = std::mem::replace(kernel, Box::new(|_| unreachable!("it is replaced below")));
        *kernel = Box::new(move |inputs| {
            (1..times).try_for_each(|_| std::hint::black_box(once(inputs.clone())).map(drop))?;
            once(inputs)
        });
        Ok(())
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }
}
