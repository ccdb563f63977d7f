//! What the layers have to do with captures: changing their interest in events, and warning of rules that did nothing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use traceme_core::__runtime::{Hint, steady_ns, thread_serial};
use tracing_core::dispatcher::{self, WeakDispatch};

use super::plan::Plan;
use super::plans::Plans;
use super::rules::{Part, Rule, Rules};
use crate::host::Lock;

/// A capture may outlast a layer, and still warns of its rules.
const MOST_DROPPED: usize = 64;

/// What captures know of a layer that is in a subscriber.
pub struct Listing {
    rules: Rules,
    ruled: Arc<Lock<Vec<&'static Plan>>>,
    /// The serial number of the thread that made the subscriber.
    thread: u32,
    pub dispatch: OnceLock<WeakDispatch>,
    /// By the steady clock.
    dropped_ns: AtomicU64,
}

static LAYERS: Lock<Vec<Arc<Listing>>> = Lock::new();

impl Listing {
    pub fn add(plans: &Plans) -> Arc<Self> {
        let listing = Arc::new(Self {
            rules: plans.rules.clone(),
            ruled: Arc::clone(&plans.ruled),
            thread: thread_serial(),
            dispatch: OnceLock::new(),
            dropped_ns: AtomicU64::new(u64::MAX),
        });
        let mut layers = LAYERS.lock();
        let mut excess = layers.len().saturating_sub(MOST_DROPPED);
        layers.retain(|layer| {
            let is_forgotten = excess > 0 && layer.dropped_ns.load(Relaxed) != u64::MAX;
            excess -= usize::from(is_forgotten);
            !is_forgotten
        });
        layers.push(Arc::clone(&listing));
        listing
    }

    pub fn note_dropped(&self) {
        self.dropped_ns.store(steady_ns(), Relaxed);
    }

    fn add_warnings(&self, warnings: &mut Vec<String>) {
        let ruled = self.ruled.lock().clone();
        for (name, rule) in &self.rules.spans {
            let plans: Vec<_> = ruled.iter().copied().filter(|plan| plan.metadata.name() == name).collect();
            warnings.extend(warning(name, rule, &plans));
        }
    }
}

/// `plans` are those that the rule has applied to.
fn warning(name: &str, rule: &Rule, plans: &[&Plan]) -> Option<String> {
    if !plans.iter().any(|plan| rule.part == Part::Plain || plan.has_made_step.load(Relaxed)) {
        return Some(format!(
            "the `tracing` layer has a rule for spans named {name:?}, but has recorded none; is the name misspelt, or \
             the span filtered out?"
        ));
    }
    // One span that is entered again and again may well be meant as many steps.
    let may_be_misread =
        |plan: &&Plan| plan.repeated_steps.load(Relaxed) > 1 && plan.site_use.majority() != Some(Hint::SiteOfFutures);
    if rule.usage.is_none() && plans.iter().any(may_be_misread) {
        return Some(format!(
            "several spans named {name:?} were each entered more than once, and every entry is a step; if they are \
             futures, as under `tracing-futures` or `tracing` before 0.1.38, use `async_step` for them"
        ));
    }
    let missing = rule.fields().find(|field| plans.iter().all(|plan| plan.metadata.fields().field(field).is_none()))?;
    Some(format!("the `tracing` layer has a rule for the field {missing:?}, which no span named {name:?} has"))
}

/// For a capture that started at this time by the steady clock, and may be isolated to a thread.
pub fn warnings(started_ns: u64, isolated_to: Option<u32>) -> Vec<String> {
    let layers = LAYERS.lock().clone();
    let mut warnings = Vec::new();
    for layer in layers {
        if layer.dropped_ns.load(Relaxed) > started_ns && isolated_to.is_none_or(|thread| thread == layer.thread) {
            layer.add_warnings(&mut warnings);
        }
    }
    warnings.sort();
    warnings.dedup();
    warnings
}

/// `tracing` remembers which events are wanted, so it must ask again whenever a capture has started or ended.
pub fn refresh_interest() {
    static ONE_AT_A_TIME: Lock<()> = Lock::new();
    let layers = LAYERS.lock().clone();
    let Some(dispatch) = layers.iter().find_map(|layer| layer.dispatch.get()?.upgrade()) else { return };
    // Or a slower thread could leave older answers behind.
    let _turn = ONE_AT_A_TIME.lock();
    // With one subscriber, `tracing` asks this thread's default, which need not be that one.
    dispatcher::with_default(&dispatch, tracing_core::callsite::rebuild_interest_cache);
}
