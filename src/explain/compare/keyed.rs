//! Self times by the rows of a query, such as paths of scopes, for a diff.

use super::host::HostAnalysis;
use super::self_times::{SelfTimes, ShareWork};
use crate::Profile;
use crate::stats::ops::keys::OpKeys;
use crate::stats::ops::query::OpQuery;

impl HostAnalysis {
    /// As [`of`](Self::of), with self times by the query's rows instead of by name.
    pub(crate) fn by_keys(host: &str, profile: &Profile, query: &OpQuery) -> Self {
        let trace = &profile.trace;
        let mut analysis = Self::of(host, profile);
        let first_row = analysis.names.len() as u32;
        let mut keys = OpKeys::new(profile, query);
        let work = ShareWork::of(trace, 0..trace.events.len(), &[], |event| Some(first_row + keys.label_of(event)?));
        analysis.self_times = SelfTimes::new(vec![work]);
        analysis.names.extend(keys.labels());
        analysis
    }
}
