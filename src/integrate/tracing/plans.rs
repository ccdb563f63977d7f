//! Finds the plan for a call site, which is worked out once.

use std::cell::Cell;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use traceme_core::__private::Place;
use traceme_core::__runtime::unique_id;
use tracing_core::Metadata;

use super::fields::Fields;
use super::plan::{Plan, place_of};
use super::rules::{Rule, Rules, Treatment};
use crate::ArgValue;
use crate::host::Lock;

/// The `log` crate lets a program make up files and lines. Beyond this many, records have no place of their own.
const MOST_LOG_PLACES: usize = 4096;

#[derive(PartialEq, Eq, Hash)]
struct PlanKey {
    /// The address of the call site's metadata.
    call_site: usize,
    place: (String, String, u32),
    rule: Option<Rule>,
    treatments: Vec<Treatment>,
}

/// Plans last as long as the process, as call sites do. Layers with equal rules share them.
static ALL: Lock<HashMap<PlanKey, &'static Plan>> = Lock::new();

#[derive(Clone, Copy)]
struct RecentPlan {
    layer: u64,
    call_site: usize,
    plan: &'static Plan,
}

const RECENT_BITS: u32 = 8;

thread_local! {
    /// So that a thread takes the lock only the first time that it meets a site.
    static RECENT: [Cell<Option<RecentPlan>>; 1 << RECENT_BITS] = const { [const { Cell::new(None) }; _] };
}

/// Those of one layer.
pub struct Plans {
    layer: u64,
    pub rules: Rules,
    /// The plans that a rule has applied to.
    pub ruled: std::sync::Arc<Lock<Vec<&'static Plan>>>,
    /// By the hash of their call site and place.
    of_log_records: Lock<HashMap<u64, &'static Plan>>,
}

fn address(metadata: &'static Metadata<'static>) -> usize {
    std::ptr::from_ref(metadata).addr()
}

impl Plans {
    pub fn new() -> Self {
        Self { layer: unique_id(), rules: Rules::default(), ruled: Default::default(), of_log_records: Lock::default() }
    }

    #[inline]
    pub fn of(&self, metadata: &'static Metadata<'static>) -> &'static Plan {
        let call_site = address(metadata);
        let place = (FixedState::default().hash_one(call_site) >> (u64::BITS - RECENT_BITS)) as usize;
        RECENT.with(|recent| match recent[place].get() {
            Some(known) if known.layer == self.layer && known.call_site == call_site => known.plan,
            _ => {
                let Place { module, file, line } = place_of(metadata);
                let plan = self.look_up(metadata, (module, file, line));
                recent[place].set(Some(RecentPlan { layer: self.layer, call_site, plan }));
                plan
            }
        })
    }

    /// For a record of the `log` crate, whose `fields` say where it is from. `general` is the plan of its call site.
    pub fn of_log_record(&self, general: &'static Plan, fields: &Fields) -> &'static Plan {
        let value = |name| general.metadata.fields().field(name).map(|field| fields.get(field.index()));
        let text = |name| if let Some(ArgValue::Str(text)) = value(name) { text } else { "" };
        let line = if let Some(ArgValue::Uint(line)) = value("log.line") { line as u32 } else { 0 };
        let place = (text("log.module_path"), text("log.file"), line);
        let mut known = self.of_log_records.lock();
        let key = known.hasher().hash_one((address(general.metadata), place));
        if known.len() >= MOST_LOG_PLACES {
            return known.get(&key).copied().unwrap_or(general);
        }
        known.entry(key).or_insert_with(|| self.look_up(general.metadata, place))
    }

    #[cold]
    fn look_up(&self, metadata: &'static Metadata<'static>, (module, file, line): (&str, &str, u32)) -> &'static Plan {
        let rule = self.rules.spans.get(metadata.name());
        // An event of such a level is recorded only when asked for, and then whole.
        let is_verbose = metadata.is_span() && *metadata.level() > tracing_core::Level::INFO;
        let treatments: Vec<_> =
            metadata.fields().iter().map(|field| self.rules.treatment(field.name(), rule, is_verbose)).collect();
        let place = (module.to_owned(), file.to_owned(), line);
        let key = PlanKey { call_site: address(metadata), place, rule: rule.cloned(), treatments };
        let plan = *ALL.lock().entry(key).or_insert_with_key(|key| {
            let place = Place { module: module.to_owned().leak(), file: file.to_owned().leak(), line };
            Box::leak(Box::new(Plan::new(metadata, place, rule, &key.treatments)))
        });
        if rule.is_some() {
            let mut ruled = self.ruled.lock();
            if !ruled.iter().any(|known| std::ptr::eq(*known, plan)) {
                ruled.push(plan);
            }
        }
        plan
    }
}
