//! The path of every addition to a sum. It changes a record in the thread's current chunk in place, so whoever reads the
//! chunk has the total so far.

use std::sync::atomic::Ordering::Relaxed;

use super::handle::Scope;
use super::recorder::Recorder;
use super::running_sums::{Addition, Name, Place};
use super::thread_state::ThreadState;
use crate::format::{Amount, Encode, EventId, LateId, SliceSink, SumRecord};
use crate::platform::MOST_CAPTURES;

/// Adds to a sum of `scope` that has a record in the thread's chunk. False if it has none.
#[inline(always)]
pub fn try_add(recorder: &Recorder, thread: &ThreadState, addition: Addition, scope: Option<Scope>) -> bool {
    let capture = recorder.running(addition.slot);
    let Some(segment) = thread.writers[addition.slot % MOST_CAPTURES].segment(capture) else { return false };
    let Some(sum) = thread.sums.find(Name::new(addition, capture, scope)) else { return false };
    let Some(place) = sum.place.get().filter(|place| place.segment == segment) else { return false };
    sum.add(addition.amount);
    let [total, addends] = place.words;
    total.store(sum.total.get(), Relaxed);
    addends.store(sum.addends.get(), Relaxed);
    true
}

/// Adds to a sum, and writes a record of it if the chunk has none. If the capture has no room, it counts the loss.
pub fn add(recorder: &Recorder, thread: &ThreadState, addition: Addition, key: &str) {
    let scope = thread.open_scopes.innermost();
    if try_add(recorder, thread, addition, scope) {
        return;
    }
    let Addition { slot, amount, .. } = addition;
    let capture = recorder.running(slot);
    let name = Name::new(addition, capture, scope);
    let sum = thread.sums.find(name).unwrap_or_else(|| {
        let event = scope.and_then(|_| owner(recorder, thread, slot));
        let event = event.unwrap_or(EventId::of_no_scope(thread.serial()));
        thread.sums.begin(name, scope, LateId { event, serial: thread.next_late_serial() })
    });
    let total = Amount { bits: amount.added_to(sum.total.get()), ..amount };
    let record = SumRecord { id: sum.id.get(), key, total, addends: sum.addends.get().wrapping_add(1) };
    let room = match recorder.reserve(thread, slot, record.words()) {
        Ok(room) => room,
        Err(capture) => return recorder.arena(slot).loss_counts.count_arg(capture),
    };
    record.encode(&mut SliceSink::new(room.words));
    sum.add(amount);
    let segment = thread.writers[slot % MOST_CAPTURES].segment(capture);
    sum.place.set(room.words.last_chunk().zip(segment).map(|(words, segment)| Place { words, segment }));
    room.publish();
}

/// The innermost scope that the capture in `slot` wants, so that no capture's sums depend on another's level.
fn owner(recorder: &Recorder, thread: &ThreadState, slot: usize) -> Option<EventId> {
    let is_wanted = |site: u32| recorder.sites.entry(site).is_some_and(|site| site.admitted().audience.has(slot));
    let owner = thread.open_scopes.innermost_first().find(|listed| is_wanted(listed.header.number()))?;
    Some(owner.scope.id(thread.serial()))
}
