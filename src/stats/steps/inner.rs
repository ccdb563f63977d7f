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
        let is_inner = root.group != 0 && !trace.is_root(index);
        if is_inner && trace.site_of(root).is_some() {
            *counts.entry(trace.name_of(root)).or_default() += 1;
        }
    }
    counts
}

/// Makes steps of this kind the only ones that count. If there are none, each event of this name becomes one. Returns
/// whether there are any then.
#[cfg(feature = "cli")]
pub fn keep_to_kind(profile: &mut Profile, kind: &str) -> bool {
    let has_kind = |trace: &Trace| trace.groups.iter().any(|step| &trace.strings[step.kind] == kind);
    if !has_kind(&profile.trace) {
        profile.regroup(&crate::trace::group::Grouping { roots: vec![kind.into()], ..Default::default() });
    }
    // The steps that TensorFlow's own events begin are of other kinds than their names.
    if has_kind(&profile.trace) {
        profile.trace.only_kind = profile.trace.strings.find(kind);
    }
    !profile.trace.groups.is_empty()
}
