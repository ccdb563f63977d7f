//! Decides whether a call site's spans are futures, by a vote of all of them.
//!
//! Until many have voted, each span is recorded both ways: every entry as a scope, beside an undecided task. The task
//! says how the vote stood, and the collector keeps one or the other.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use traceme_core::__runtime::Hint;

use super::rules::Usage;

/// Enough that a few odd spans cannot decide. Until then a span costs one more record.
const MANY_VOTES: u64 = 16;
/// Nothing undoes a decision for futures, so it takes this many votes for each one against.
const FUTURES_PER_DISSENT: u64 = 4;

/// What one span's entries say that it was.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ballot {
    Future,
    /// It was entered again for other calls.
    Reused,
    /// Its last entry may have been a drop or a brief call.
    Unsure,
    /// A call, or a future that was never polled.
    EnteredOnce,
}

#[derive(Clone, Copy)]
struct Tally {
    futures: u64,
    reused: u64,
    unsure: u64,
    entered_once: u64,
}

impl Tally {
    /// Spans that were entered once count only where there are no others, as they are recorded as calls anyway.
    fn majority(self) -> Option<Hint> {
        let total = self.futures + self.reused + self.unsure;
        if total == 0 {
            (self.entered_once > 0).then_some(Hint::SiteOfCalls)
        } else if 2 * self.futures > total {
            Some(Hint::SiteOfFutures)
        } else if 2 * self.reused > total {
            Some(Hint::SiteOfCalls)
        } else {
            Some(Hint::SiteInDoubt)
        }
    }
}

/// What one call site's spans have been seen to be.
#[derive(Default)]
pub struct SiteUse {
    makes_futures: AtomicBool,
    is_ruled_calls: bool,
    /// Since the last span that may have been a future.
    entered_once_in_a_row: AtomicU64,
    futures: AtomicU64,
    reused: AtomicU64,
    unsure: AtomicU64,
    entered_once: AtomicU64,
}

impl SiteUse {
    pub fn new(rule: Option<Usage>) -> Self {
        let is_ruled_calls = rule == Some(Usage::Calls);
        Self {
            makes_futures: AtomicBool::new(rule == Some(Usage::Futures)),
            is_ruled_calls,
            entered_once_in_a_row: AtomicU64::new(if is_ruled_calls { MANY_VOTES } else { 0 }),
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn makes_futures(&self) -> bool {
        self.makes_futures.load(Relaxed)
    }

    #[inline(always)]
    pub fn is_ruled_calls(&self) -> bool {
        self.is_ruled_calls
    }

    /// Whether a span's first entry is recorded as a call and nothing else.
    #[inline(always)]
    pub fn is_entered_once(&self) -> bool {
        self.entered_once_in_a_row.load(Relaxed) >= MANY_VOTES && !self.makes_futures()
    }

    /// Whether the vote is so clear that the collector needs no more undecided tasks.
    pub fn is_clearly_reused(&self) -> bool {
        let tally = self.tally();
        tally.reused >= MANY_VOTES && tally.majority() == Some(Hint::SiteOfCalls)
    }

    /// `None` until a span has voted.
    pub fn majority(&self) -> Option<Hint> {
        if self.makes_futures() { Some(Hint::SiteOfFutures) } else { self.tally().majority() }
    }

    /// As it would be with one more vote for a future.
    pub fn majority_with_future(&self) -> Option<Hint> {
        let mut tally = self.tally();
        tally.futures += 1;
        tally.majority()
    }

    pub fn cast(&self, ballot: Ballot) {
        let count = match ballot {
            Ballot::Future => &self.futures,
            Ballot::Reused => &self.reused,
            Ballot::Unsure => &self.unsure,
            Ballot::EnteredOnce => &self.entered_once,
        };
        count.fetch_add(1, Relaxed);
        match ballot {
            Ballot::EnteredOnce => _ = self.entered_once_in_a_row.fetch_add(1, Relaxed),
            Ballot::Future | Ballot::Unsure => self.entered_once_in_a_row.store(0, Relaxed),
            Ballot::Reused => {}
        }
        let tally = self.tally();
        if tally.futures >= MANY_VOTES.max(FUTURES_PER_DISSENT * (tally.reused + tally.entered_once)) {
            self.makes_futures.store(true, Relaxed);
        }
    }

    fn tally(&self) -> Tally {
        Tally {
            futures: self.futures.load(Relaxed),
            reused: self.reused.load(Relaxed),
            unsure: self.unsure.load(Relaxed),
            entered_once: self.entered_once.load(Relaxed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site_with(ballots: &[(Ballot, u64)]) -> SiteUse {
        let site = SiteUse::new(None);
        for (ballot, count) in ballots {
            for _ in 0..*count {
                site.cast(*ballot);
            }
        }
        site
    }

    #[test]
    fn one_odd_span_decides_nothing() {
        let futures = site_with(&[(Ballot::Reused, 1), (Ballot::Future, 2)]);
        assert_eq!((futures.majority(), futures.makes_futures()), (Some(Hint::SiteOfFutures), false));
        let calls = site_with(&[(Ballot::Future, 1), (Ballot::Reused, 2)]);
        assert_eq!(calls.majority(), Some(Hint::SiteOfCalls));
        assert!(!site_with(&[(Ballot::EnteredOnce, 1)]).is_entered_once());
    }

    #[test]
    fn a_site_of_futures_that_began_unpolled_recovers() {
        assert!(site_with(&[(Ballot::EnteredOnce, MANY_VOTES)]).is_entered_once());
        let site = site_with(&[(Ballot::EnteredOnce, MANY_VOTES), (Ballot::Future, 1)]);
        assert_eq!((site.is_entered_once(), site.majority()), (false, Some(Hint::SiteOfFutures)));
        assert!(site_with(&[(Ballot::EnteredOnce, MANY_VOTES), (Ballot::Future, 100)]).makes_futures());
    }
}
