//! The call sites of an op. Several may record one name, and its row shows the one with the most total time.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::base::time::Time;
use crate::stats::device::Describer;
use crate::trace::model::{CallSite, Str, Trace, names};

/// A call site in text of its own, which can be compared between hosts.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLocation {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub module: Option<String>,
    /// Of a device's op.
    pub category: Option<String>,
}

impl SourceLocation {
    pub fn of(trace: &Trace, site: CallSite) -> Arc<Self> {
        let known = |text: Str| (text != names::EMPTY).then(|| trace.strings[text].to_owned());
        let line = (site.line != 0).then_some(site.line);
        Arc::new(Self { file: known(site.file), line, module: known(site.module), category: None })
    }

    /// Of a device's op, by the number of its description.
    pub fn described(describer: &Describer, number: u32) -> Option<Arc<Self>> {
        let description = describer.get(number);
        let known = |text: Str| describer.text(text).map(String::from);
        let (file, category) = (known(description.file), known(description.category));
        if file.is_none() && category.is_none() {
            return None;
        }
        Some(Arc::new(Self { file, line: description.line, module: known(description.module), category }))
    }
}

/// An op's total time by the [number of its site](super::keys::OpKeys::site_of), while one trace is read.
#[derive(Default)]
pub struct NumberedSiteTimes {
    /// Nearly every op has one site, which then takes no hashing.
    first_site: Option<u32>,
    first_time: Time,
    others: HashMap<u32, Time>,
}

impl NumberedSiteTimes {
    #[inline]
    pub fn add(&mut self, site: u32, time: Time) {
        let first_site = *self.first_site.get_or_insert(site);
        if site == first_site {
            self.first_time += time;
        } else {
            *self.others.entry(site).or_default() += time;
        }
    }

    pub fn into_sites(self, mut source_of: impl FnMut(u32) -> Option<Arc<SourceLocation>>) -> SiteTimes {
        let first = self.first_site.map(|site| (site, self.first_time));
        let mut sites = SiteTimes::default();
        for (site, time) in first.into_iter().chain(self.others) {
            if let Some(source) = source_of(site) {
                sites.0.push(SiteTime { source, time });
            }
        }
        sites.join_equal();
        sites
    }
}

#[derive(Clone, Debug)]
struct SiteTime {
    source: Arc<SourceLocation>,
    time: Time,
}

/// An op's total time by call site, over any number of hosts.
#[derive(Clone, Debug, Default)]
pub struct SiteTimes(SmallVec<[SiteTime; 1]>);

impl SiteTimes {
    pub fn one(source: SourceLocation, time: Time) -> Self {
        Self(smallvec![SiteTime { source: Arc::new(source), time }])
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
        self.join_equal();
    }

    fn join_equal(&mut self) {
        self.0.sort_by(|a, b| a.source.cmp(&b.source));
        self.0.dedup_by(|next, kept| {
            let is_equal = next.source == kept.source;
            if is_equal {
                kept.time += next.time;
            }
            is_equal
        });
        self.0.shrink_to_fit();
    }

    /// The site with the most time; of equals, the first by file and line.
    pub fn costliest(&self) -> Option<&SourceLocation> {
        let site = self.0.iter().min_by_key(|site| Reverse(site.time))?;
        Some(&site.source)
    }
}
