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
use std::sync::atomic::Ordering::Relaxed;

use crate::heap::uncounted;
use crate::platform::{AtomicU64, IS_OFF};

/// Counts flips of the switch, so it is odd while on. Labels from an earlier count are void.
static FLIPS: AtomicU64 = AtomicU64::new(0);

struct Label {
    /// The count of flips when it was pushed.
    flips: u64,
    text: String,
}

thread_local!(static STACK: RefCell<Vec<Label>> = const { RefCell::new(Vec::new()) });

/// `None` if the thread is ending, or is in here already through its allocator.
fn with_stack<T>(visit: impl FnOnce(&mut Vec<Label>) -> T) -> Option<T> {
    let borrow_and_visit = |stack: &RefCell<Vec<Label>>| {
        let mut stack = stack.try_borrow_mut().ok()?;
        Some(visit(&mut stack))
    };
    STACK.try_with(borrow_and_visit).ok()?
}

// Never inlined: that would put the stack's destructor in the caller's library, which may be unloaded before the
// thread ends.
#[inline(never)]
fn push(text: String) -> Option<usize> {
    with_stack(|stack| {
        stack.push(Label { flips: FLIPS.load(Relaxed), text });
        stack.len() - 1
    })
}

#[inline(never)]
fn truncate(depth: usize) {
    with_stack(|stack| stack.truncate(depth));
}

/// Switches annotations on or off for all threads. Switching off empties every stack.
pub fn set_enabled(on: bool) {
    let flip = |flips: u64| {
        let is_on = flips % 2 == 1;
        (is_on != on).then_some(flips + 1)
    };
    let _ = FLIPS.fetch_update(Relaxed, Relaxed, flip);
}

/// Whether annotations are on.
#[inline]
pub fn is_enabled() -> bool {
    !IS_OFF && FLIPS.load(Relaxed) % 2 == 1
}

/// This thread's labels, outermost first.
pub fn stack() -> Vec<String> {
    let flips = FLIPS.load(Relaxed);
    let texts = with_stack(|stack| {
        let valid = stack.iter().filter(|label| label.flips == flips);
        valid.map(|label| label.text.clone()).collect()
    });
    texts.unwrap_or_default()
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
    pub fn text(label: &(impl ToString + ?Sized)) -> String {
        uncounted(|| label.to_string())
    }

    #[inline]
    pub fn new(label: Option<String>) -> Self {
        Self { depth: label.and_then(|text| uncounted(|| push(text))), _same_thread: PhantomData }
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
            ::core::option::Option::Some($crate::annotation::Annotation::text(&$label))
        } else {
            ::core::option::Option::None
        });
    };
}
