//! Ids that tie an event to the one that caused it.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::platform::AtomicU64;

/// Ties a consumer to its producer, on any thread: the consumer and all inside it join the producer's step, and
/// viewers draw an arrow. A consumer of several links, such as a batch, joins the step of the first, and is on the
/// critical paths of all.
///
/// ```
/// use traceme::{HostTracer, Link, Options, trace_me, trace_step};
///
/// let tracer = HostTracer::start(Options::default())?;
/// let link = Link::new();
/// {
///     trace_step!("request", 7);
///     trace_me!(produces: link, "send");
/// }
/// std::thread::spawn(move || {
///     trace_me!(consumes: link, "receive");
/// })
/// .join()
/// .unwrap();
/// let profile = tracer.stop();
/// let receive = profile.events().find(|event| event.name() == "receive").unwrap();
/// assert_eq!(receive.step().unwrap().name(), "request 7");
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// One producer may have many consumers. The exports draw an arrow for each link that a batch consumes, and XProf for
/// the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link(u64);

impl Link {
    /// A link that no other in this process equals.
    #[inline]
    #[expect(clippy::new_without_default, reason = "no two are equal, which a default would be")]
    pub fn new() -> Self {
        // Far from the small numbers that programs give to `from_id`.
        Self(1 << 62 | unique_id())
    }

    /// A link from a number that both sides know, such as a message id. If an id is produced again, a consumer
    /// takes the latest producer that started before it.
    pub const fn from_id(id: u64) -> Self {
        Self(id)
    }

    /// The number to give to [`from_id`](Self::from_id) on the other side of a boundary that carries only numbers.
    pub const fn id(self) -> u64 {
        self.0
    }
}

/// Never 0. Threads take ids in blocks, so that they seldom share a cache line.
#[inline]
pub fn unique_id() -> u64 {
    const BLOCK: u64 = 1024;
    static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    let mut id = NEXT.get();
    if id.is_multiple_of(BLOCK) {
        id = NEXT_BLOCK.fetch_add(BLOCK, Relaxed) + 1;
    }
    NEXT.set(id + 1);
    id
}
