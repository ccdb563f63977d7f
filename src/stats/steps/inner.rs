//! Steps that began inside other steps, and so were grouped into those.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Profile;
use crate::trace::model::{Flags, Str, Trace};

/// How many there are of each name.
pub fn counts(profile: &Profile) -> BTreeMap<String, u64> {
    let trace = &profile.trace;
    let mut counts = BTreeMap::new();
    for (name, count) in profile.shares().map(|share| counts_in(trace, share)).into_iter().flatten() {
        *counts.entry(trace.strings[name].into()).or_default() += count;
    }
    counts
}

/// Other tracers mark many events as roots that nobody thinks of as steps.
fn counts_in(trace: &Trace, share: Range<usize>) -> BTreeMap<Str, u64> {
    let mut counts = BTreeMap::new();
    for (index, root) in trace.indexed_events(share).filter(|(_, event)| event.flags.has(Flags::ROOT)) {
        let is_inner = root.group_index().is_some_and(|step| trace.groups[step].root != index);
        if is_inner && trace.site_of(root).is_some() {
            *counts.entry(trace.name_of(root)).or_default() += 1;
        }
    }
    counts
}

/// Leaves the profile as it is if it has steps of this kind. Otherwise each event of this name becomes one.
pub fn make_steps_of(profile: &mut Profile, kind: &str) {
    let trace = &profile.trace;
    if trace.groups.iter().any(|step| &trace.strings[step.kind] == kind) {
        return;
    }
    profile.regroup(&crate::trace::group::Grouping { roots: vec![kind.into()], ..Default::default() });
}
