//! A waker that stands in for another, its target, and can be lent without cloning that.
//!
//! A relay knows its target's two words, but does not own it. Each waker of the relay keeps both alive:
//!
//! | Waker | Of the relay it has | Of the target it has |
//! |---|---|---|
//! | Lent | a borrow | a borrow |
//! | Cloned | a count of the `Arc` | a clone of its own, with the same two words |
//!
//! So a task may keep its relay though the target owns the task, and the runtime sees each clone, wake and drop just
//! as it would without a relay. And whoever borrows a waker of one relay has a borrow of its target, for another.

use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicUsize, fence};
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::heap::uncounted;
use crate::wake_note::WakeNote;

/// A static, so that it has one address, which is not in a caller's library that may be unloaded.
static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

/// All there is to a waker. They are numbers because a relay outlives its target, and another may get that address.
#[derive(Clone, Copy, PartialEq)]
pub struct Words {
    pub data: usize,
    vtable: usize,
}

impl Words {
    #[inline]
    pub fn of(waker: &Waker) -> Self {
        Self { data: waker.data().expose_provenance(), vtable: ptr::from_ref(waker.vtable()).expose_provenance() }
    }

    /// Tells wakers apart well enough for what is recorded, though not for who is woken.
    #[inline]
    pub fn id(self) -> usize {
        self.data ^ self.vtable
    }

    /// # Safety
    ///
    /// They must be those of a live waker. Only its owner may take the result out, which then replaces it.
    unsafe fn waker(self) -> ManuallyDrop<Waker> {
        let data = ptr::with_exposed_provenance(self.data);
        let vtable = ptr::with_exposed_provenance(self.vtable);
        // SAFETY: these are the parts of a live waker, and `of` exposed them.
        ManuallyDrop::new(unsafe { Waker::new(data, &*vtable) })
    }
}

/// The words of a waker that lives for `'a`.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    words: Words,
    borrow: PhantomData<&'a Waker>,
}

impl<'a> Target<'a> {
    /// The waker itself. If that is a relay's, it is the relay's target instead, and comes with the relay's note.
    #[inline]
    pub fn behind(waker: &'a Waker) -> (Self, Option<&'a WakeNote>) {
        if !ptr::eq(waker.vtable(), &VTABLE) {
            return (Self { words: Words::of(waker), borrow: PhantomData }, None);
        }
        // SAFETY: a waker with this table points to a `Shared`. While it is borrowed it keeps that alive, and also the
        // target, whose words cannot change meanwhile.
        let shared = unsafe { &*waker.data().cast::<Shared>() };
        (Self { words: shared.target(), borrow: PhantomData }, Some(shared.note()))
    }

    #[inline]
    pub fn words(self) -> Words {
        self.words
    }
}

/// The target's words change only while the relay has no waker, so they need no ordering of their own.
struct Shared {
    data: AtomicUsize,
    vtable: AtomicUsize,
    note: Note,
}

enum Note {
    Own(WakeNote),
    /// For a clone of the target that has other words, and so needs another relay. Never a chain.
    Of(Arc<Shared>),
}

impl Shared {
    fn new(target: Words, note: Note) -> Arc<Self> {
        uncounted(|| Arc::new(Self { data: target.data.into(), vtable: target.vtable.into(), note }))
    }

    #[inline]
    fn target(&self) -> Words {
        Words { data: self.data.load(Relaxed), vtable: self.vtable.load(Relaxed) }
    }

    #[inline]
    fn note(&self) -> &WakeNote {
        let mut shared = self;
        loop {
            match &shared.note {
                Note::Own(note) => return note,
                Note::Of(origin) => shared = origin,
            }
        }
    }
}

/// The one handle through which a relay is lent. It is not `Clone`, and no `Weak` is ever made.
pub struct Relay(Arc<Shared>);

impl Relay {
    pub fn new(target: Words) -> Self {
        Self(Shared::new(target, Note::Own(WakeNote::default())))
    }

    #[inline]
    pub fn target(&self) -> Words {
        self.0.target()
    }

    #[inline]
    pub fn note(&self) -> &WakeNote {
        self.0.note()
    }

    /// Whether any clone of its waker is left.
    #[inline]
    pub fn is_held(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Returns whether `target` is now its target. One that is held keeps the target that it has.
    #[inline]
    pub fn aim_at(&mut self, target: Words) -> bool {
        if self.target() == target {
            return true;
        }
        if self.is_held() {
            return false;
        }
        // Pairs with the release in the last clone's drop of the `Arc`, so that clone has read the old words.
        fence(Acquire);
        self.0.data.store(target.data, Relaxed);
        self.0.vtable.store(target.vtable, Relaxed);
        true
    }

    /// `None` unless it is aimed at `target`.
    #[inline]
    pub fn lend<'a>(&'a self, target: Target<'a>) -> Option<Lent<'a>> {
        if self.target() != target.words {
            return None;
        }
        // SAFETY: the borrows keep the relay and its target alive, and keep `aim_at` away. `Lent` gives out only a
        // reference, so this waker is never woken by value or dropped.
        let waker = unsafe { Waker::new(Arc::as_ptr(&self.0).cast(), &VTABLE) };
        Some(Lent { waker: ManuallyDrop::new(waker), borrows: PhantomData })
    }
}

pub struct Lent<'a> {
    waker: ManuallyDrop<Waker>,
    borrows: PhantomData<&'a Waker>,
}

impl Lent<'_> {
    #[inline]
    pub fn waker(&self) -> &Waker {
        &self.waker
    }
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: the waker being cloned keeps the `Arc` alive, and its count is left as it is.
    let shared = ManuallyDrop::new(unsafe { Arc::<Shared>::from_raw(data.cast()) });
    let target = shared.target();
    // SAFETY: it keeps the target alive too.
    let cloned_target = Waker::clone(&*unsafe { target.waker() });
    let words = Words::of(&cloned_target);
    let relay = if words == target { Arc::clone(&shared) } else { branch(&shared, words) };
    // The new waker owns it now.
    mem::forget(cloned_target);
    RawWaker::new(Arc::into_raw(relay).cast(), &VTABLE)
}

#[cold]
fn branch(shared: &Arc<Shared>, target: Words) -> Arc<Shared> {
    let origin = match &shared.note {
        Note::Own(_) => shared,
        Note::Of(origin) => origin,
    };
    Shared::new(target, Note::Of(Arc::clone(origin)))
}

/// # Safety
///
/// `data` must be that of a cloned waker, which this uses up.
#[inline]
unsafe fn into_parts(data: *const ()) -> (Arc<Shared>, Waker) {
    // SAFETY: a cloned waker owns a count of the `Arc`.
    let shared = unsafe { Arc::<Shared>::from_raw(data.cast()) };
    // SAFETY: it owns a clone of the target too.
    let target = ManuallyDrop::into_inner(unsafe { shared.target().waker() });
    (shared, target)
}

unsafe fn wake(data: *const ()) {
    // SAFETY: only a cloned waker can be woken by value.
    let (shared, target) = unsafe { into_parts(data) };
    let _passing = shared.note().record();
    // First, so that the task that this wakes finds its relay free.
    drop(shared);
    target.wake();
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: the waker keeps the relay alive.
    let shared = unsafe { &*data.cast::<Shared>() };
    let _passing = shared.note().record();
    // SAFETY: it keeps the target alive too.
    unsafe { shared.target().waker() }.wake_by_ref();
}

unsafe fn release(data: *const ()) {
    // SAFETY: only a cloned waker can be dropped.
    drop(unsafe { into_parts(data) });
}

#[cfg(test)]
mod tests {
    use std::task::Wake;

    use super::*;

    #[derive(Default)]
    struct Counter(AtomicUsize);

    impl Wake for Counter {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    static BOXED: RawWakerVTable = RawWakerVTable::new(
        // SAFETY: the data is a live box from `boxed`.
        |data| boxed(unsafe { &*data.cast::<Waker>() }.clone()),
        // SAFETY: the same, and the caller gives it up.
        |data| unsafe { Box::from_raw(data.cast::<Waker>().cast_mut()) }.wake(),
        // SAFETY: the data is a live box from `boxed`.
        |data| unsafe { &*data.cast::<Waker>() }.wake_by_ref(),
        // SAFETY: the same, and the caller gives it up.
        |data| drop(unsafe { Box::from_raw(data.cast::<Waker>().cast_mut()) }),
    );

    fn boxed(waker: Waker) -> RawWaker {
        RawWaker::new(Box::into_raw(Box::new(waker)).cast(), &BOXED)
    }

    fn lend<'a>(relay: &'a Relay, given: &'a Waker) -> Option<Lent<'a>> {
        relay.lend(Target::behind(given).0)
    }

    #[test]
    fn a_relay_made_from_another_s_waker_outlives_that_and_wakes_its_target() {
        let counter = Arc::new(Counter::default());
        // SAFETY: each waker owns its box, whose content is `Send` and `Sync`.
        let target = unsafe { Waker::from_raw(boxed(counter.clone().into())) };
        let outer = Relay::new(Words::of(&target));
        let given = lend(&outer, &target).unwrap().waker().clone();
        drop(target);
        let inner = Relay::new(Target::behind(&given).0.words());
        let kept = lend(&inner, &given).unwrap().waker().clone();
        drop(given);
        assert!(!outer.is_held());
        drop((outer, inner));
        kept.wake();
        assert_eq!((counter.0.load(Relaxed), Arc::strong_count(&counter)), (1, 1));
    }

    #[test]
    fn a_target_s_clones_may_differ_from_it() {
        let counter = Arc::new(Counter::default());
        // SAFETY: each waker owns its box, whose content is `Send` and `Sync`.
        let target = unsafe { Waker::from_raw(boxed(counter.clone().into())) };
        let relay = Relay::new(Words::of(&target));
        let first = lend(&relay, &target).unwrap().waker().clone();
        drop(target);
        let second = first.clone();
        first.wake();
        assert!(relay.is_held());
        drop(relay);
        second.wake_by_ref();
        drop(second);
        assert_eq!((counter.0.load(Relaxed), Arc::strong_count(&counter)), (2, 1));
    }

    #[test]
    fn a_relay_takes_a_new_target_only_once_nobody_holds_it() {
        let counters = [(); 2].map(|()| Arc::new(Counter::default()));
        let [old, new] = counters.clone().map(Waker::from);
        let mut relay = Relay::new(Words::of(&old));
        let held = lend(&relay, &old).unwrap().waker().clone();
        assert!(!relay.aim_at(Words::of(&new)));
        assert!(lend(&relay, &new).is_none());
        held.wake();
        assert!(relay.aim_at(Words::of(&new)));
        lend(&relay, &new).unwrap().waker().wake_by_ref();
        assert_eq!(counters.map(|counter| counter.0.load(Relaxed)), [1, 1]);
    }
}
