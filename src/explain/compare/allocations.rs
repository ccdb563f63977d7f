//! Whether the op that slowed a step allocated far more than it usually does.

use super::cause::{Allocations, Cause};
use super::host::HostAnalysis;
use crate::base::time::Time;
use crate::explain::path::SegmentKind;
use crate::stats::allocations::counts::Counts;
use crate::trace::model::states::ThreadState;

/// Far more is at least this many times as many.
const LEAST_FACTOR: u64 = 2;
/// About what an allocation and its free take. A few more allocations explain no milliseconds, so those that are told
/// could account for a notable share of the cause at this price.
const ALLOCATION_NS: i64 = 50;

/// A step, by its position among its host's.
type Step<'a> = (&'a HostAnalysis, usize);

fn counts_of((host, step): Step, op: &str) -> Option<Counts> {
    let mut sum = Counts::default();
    for entry in host.allocated.as_ref()?.in_step(step).iter().filter(|entry| host.name(entry.op) == op) {
        sum.add(entry.counts);
    }
    Some(sum)
}

/// The `causes` come largest first. An op may have several, and the first that allocating could explain gets its counts.
pub fn add_allocations(causes: &mut [Cause], slow: Step, usual: Step) {
    for position in 0..causes.len() {
        let (earlier, cause) = (&causes[..position], &causes[position]);
        let is_told = earlier.iter().any(|other| other.name == cause.name && other.allocations.is_some());
        if !is_told && could_be_allocating(cause) {
            causes[position].allocations = more_allocations(cause, slow, usual);
        }
    }
}

/// Allocating runs, takes page faults, and may wait for the allocator's lock.
fn could_be_allocating(cause: &Cause) -> bool {
    let is_own_work = cause.kind == SegmentKind::Run && cause.culprit.is_none() && cause.meanwhile.is_none();
    is_own_work && matches!(cause.state, None | Some(ThreadState::OnCpu | ThreadState::PageFaults | ThreadState::Lock))
}

fn more_allocations(cause: &Cause, slow: Step, usual: Step) -> Option<Allocations> {
    let slow = counts_of(slow, &cause.name)?;
    let usual = counts_of(usual, &cause.name)?;
    let more = i64::try_from(slow.allocations.checked_sub(usual.allocations)?).ok()?;
    let is_notable = Time::from_ns(more.saturating_mul(ALLOCATION_NS)).percent_of(cause.excess) >= Cause::LEAST_PERCENT;
    let is_far_more = slow.allocations / LEAST_FACTOR >= usual.allocations;
    (is_far_more && is_notable).then_some(Allocations {
        count: slow.allocations,
        median_count: usual.allocations,
        bytes: slow.bytes,
        median_bytes: usual.bytes,
    })
}
