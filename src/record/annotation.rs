//! Scoped annotations: a stack of labels per thread that says what the thread is working on.
//!
//! They record nothing themselves. Code further down, such as a kernel launcher or an allocator's statistics, reads
//! them to label its own events. They have a switch of their own, off by default.
//!
//! ```
//! use traceme::{annotate, annotation};
//!
//! annotation::set_enabled(true);
//! annotate!("encoder");
//! {
//!     annotate!(format!("layer{}", 3));
//!     assert_eq!(annotation::current(), "encoder::layer3");
//! }
//! assert_eq!(annotation::stack(), ["encoder"]);
//! ```

use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// Counts flips of the switch, so it is odd while on. Labels from an earlier count are void.
static FLIPS: AtomicU64 = AtomicU64::new(0);

thread_local!(static STACK: RefCell<Vec<(u64, String)>> = const { RefCell::new(Vec::new()) });

fn with_stack<T>(visit: impl FnOnce(&mut Vec<(u64, String)>) -> T) -> Option<T> {
    STACK.try_with(|stack| stack.try_borrow_mut().ok().map(|mut stack| visit(&mut stack))).ok().flatten()
}

// Never inlined: that would put the stack's destructor in the caller's library, which may be unloaded before the
// thread ends.
#[inline(never)]
fn push(label: String) -> Option<usize> {
    with_stack(|stack| {
        stack.push((FLIPS.load(Relaxed), label));
        stack.len() - 1
    })
}

#[inline(never)]
fn truncate(depth: usize) {
    with_stack(|stack| stack.truncate(depth));
}

/// Switches annotations on or off for all threads. Switching off empties every stack.
pub fn set_enabled(on: bool) {
    let _ = FLIPS.fetch_update(Relaxed, Relaxed, |flips| (flips % 2 != u64::from(on)).then_some(flips + 1));
}

/// Whether annotations are on.
#[inline]
pub fn is_enabled() -> bool {
    !cfg!(feature = "off") && FLIPS.load(Relaxed) % 2 == 1
}

/// This thread's labels, outermost first.
pub fn stack() -> Vec<String> {
    let now = FLIPS.load(Relaxed);
    with_stack(|stack| stack.iter().filter(|(flips, _)| *flips == now).map(|(_, label)| label.clone()).collect())
        .unwrap_or_default()
}

/// This thread's labels joined by `::`.
pub fn current() -> String {
    stack().join("::")
}

#[doc(hidden)]
pub struct Annotation {
    depth: Option<usize>,
    _same_thread: PhantomData<*const ()>,
}

impl Annotation {
    #[inline]
    pub fn new(label: Option<String>) -> Self {
        Self { depth: label.and_then(push), _same_thread: PhantomData }
    }
}

impl Drop for Annotation {
    #[inline]
    fn drop(&mut self) {
        if let Some(depth) = self.depth {
            truncate(depth);
        }
    }
}

/// Pushes a label on this thread's [annotation](crate::annotation) stack until the end of the block. The label is
/// anything with `Display`, and is evaluated only if annotations are on.
#[macro_export]
macro_rules! annotate {
    ($label:expr $(,)?) => {
        let _annotation = $crate::annotation::Annotation::new(if $crate::annotation::is_enabled() {
            ::core::option::Option::Some(::std::string::ToString::to_string(&$label))
        } else {
            ::core::option::Option::None
        });
    };
}
