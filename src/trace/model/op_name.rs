//! Which event names TensorFlow and XProf take for ops, and how they split them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpClass {
    NotAnOp,
    Memcpy,
    Dataset,
    TensorFlow,
    Jax,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpName<'a> {
    pub class: OpClass,
    pub name: &'a str,
    pub category: &'a str,
}

/// The categories of copies, which their names start with, in either case.
const COPIES: [&str; 4] = ["MemcpyHToD", "MemcpyDToH", "MemcpyDToD", "MemcpyHToH"];

/// Whether `text` is one byte of the first sort, and then any number of the second.
fn is_word(text: &str, is_first: impl Fn(u8) -> bool, is_later: impl Fn(u8) -> bool) -> bool {
    let mut bytes = text.bytes();
    bytes.next().is_some_and(is_first) && bytes.all(is_later)
}

fn is_node_name(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_alphanumeric() || c == b'.', |c| c.is_ascii_alphanumeric() || b"_./>-".contains(&c))
}

fn is_tensorflow_type(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_uppercase() || c == b'_', |c| c.is_ascii_alphanumeric() || c == b'_')
}

/// `op` or `op[anything]`, in lower case, gives `op`.
fn jax_type(text: &str) -> Option<&str> {
    let bare = match text.split_once('[') {
        Some((bare, _)) if text.ends_with(']') => bare,
        _ => text,
    };
    let is_lower = |c: u8| c.is_ascii_lowercase() || c == b'_';
    is_word(bare, is_lower, |c| is_lower(c) || c.is_ascii_digit()).then_some(bare)
}

pub fn starts_with_ignoring_case(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

/// Whether the name is of a call that starts or stops the profiler.
///
/// JAX's tracer of Python names a call as in `$profiler.py:101 start_trace`. The line differs between versions.
pub fn is_profiler_call(name: &str) -> bool {
    let function = name.strip_prefix("$profiler.py:").and_then(|rest| rest.split_once(' '));
    matches!(function, Some((_, "start_trace" | "stop_trace")))
}

/// `scope/add_12` gives `add`.
fn type_from_node(node: &str) -> &str {
    let last = node.rsplit('/').next().unwrap_or(node);
    match last.rsplit_once('_') {
        Some((stem, suffix)) if suffix.parse::<i64>().is_ok() => stem,
        _ => last,
    }
}

impl<'a> OpName<'a> {
    pub fn parse(whole: &'a str) -> Self {
        let op = |class, name, category| Self { class, name, category };
        let not_an_op = op(OpClass::NotAnOp, whole, "");
        let Some((node, written_type)) = whole.split_once(':') else {
            let copy = COPIES.into_iter().find(|copy| starts_with_ignoring_case(whole, copy));
            return copy.map_or(not_an_op, |copy| op(OpClass::Memcpy, whole, copy));
        };
        let category = if written_type.is_empty() { type_from_node(node) } else { written_type };
        if node == "Iterator" {
            op(OpClass::Dataset, whole, "Dataset")
        } else if is_node_name(node) && is_tensorflow_type(written_type) {
            op(OpClass::TensorFlow, node, written_type)
        } else if let Some(category) = jax_type(category) {
            op(OpClass::Jax, node, category)
        } else if written_type.is_empty() {
            op(OpClass::TensorFlow, node, category)
        } else {
            not_an_op
        }
    }

    pub fn is_op(self) -> bool {
        self.class != OpClass::NotAnOp
    }
}

#[cfg(test)]
mod tests {
    use super::OpName;

    #[test]
    fn names_split_as_in_xprof() {
        for (whole, name, category) in [
            ("a:Type", "a", "Type"),
            ("i.j/k-l>m:Op", "i.j/k-l>m", "Op"),
            ("s p:op", "s p", "op"),
            ("n:op[x=1]", "n", "op"),
            ("c:", "c", "c"),
            ("d/e_1:", "d/e_1", "e"),
            ("Iterator::Batch::Map", "Iterator::Batch::Map", "Dataset"),
            ("MEMCPYHtoD", "MEMCPYHtoD", "MemcpyHToD"),
        ] {
            let op = OpName::parse(whole);
            assert_eq!((op.is_op(), op.name, op.category), (true, name, category));
        }
        for whole in ["plain", "crate::func", "g:A:B", "f:Two Words", "é:Op", "h<T>:Op", "_u:Op", "GET /a:Http"] {
            let op = OpName::parse(whole);
            assert_eq!((op.is_op(), op.name), (false, whole));
        }
    }
}
