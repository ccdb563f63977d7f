//! Carries the caller's step into a parallel iterator. Each run of items that rayon does not split further is one job.

use rayon::iter::plumbing::{Consumer, Folder, Producer, ProducerCallback, UnindexedConsumer};
use rayon::iter::{IndexedParallelIterator, ParallelIterator};

use crate::TraceMe;
use crate::threadpool::{self, Ticket};

/// Adds [`in_current_step`](Self::in_current_step) to parallel iterators.
pub trait ParallelIteratorExt: ParallelIterator {
    /// Keeps the work on each item, before this in the chain and after it, in the step of the thread that runs the
    /// iterator. That thread waits, in a scope named `rayon::par_iter`.
    ///
    /// Put it after any adaptor that splits items further, such as `flat_map`. The merging of two jobs' results, as
    /// in `reduce`, is not covered.
    fn in_current_step(self) -> InStep<Self> {
        InStep(self)
    }
}

impl<I: ParallelIterator> ParallelIteratorExt for I {}

/// From [`ParallelIteratorExt::in_current_step`].
#[derive(Clone, Debug)]
#[must_use = "iterators do nothing unless consumed"]
pub struct InStep<I>(I);

/// Runs `drive` as a wait for the jobs of one ticket.
fn submit<R>(drive: impl FnOnce(Ticket) -> R) -> R {
    crate::trace_wait!("rayon::par_iter");
    drive(threadpool::record())
}

impl<I: ParallelIterator> ParallelIterator for InStep<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        submit(|ticket| self.0.drive_unindexed(Queued(consumer, ticket)))
    }

    fn opt_len(&self) -> Option<usize> {
        self.0.opt_len()
    }
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for InStep<I> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<C: Consumer<I::Item>>(self, consumer: C) -> C::Result {
        submit(|ticket| self.0.drive(Queued(consumer, ticket)))
    }

    fn with_producer<C: ProducerCallback<I::Item>>(self, callback: C) -> C::Output {
        submit(|ticket| self.0.with_producer(Queued(callback, ticket)))
    }
}

/// A consumer, producer or callback whose work has yet to start.
struct Queued<T>(T, Ticket);

/// A folder or sequential iterator, inside its job's region.
struct Running<T>(T, TraceMe);

impl<T, C: Consumer<T>> Consumer<T> for Queued<C> {
    type Folder = Running<C::Folder>;
    type Reducer = C::Reducer;
    type Result = C::Result;

    fn split_at(self, index: usize) -> (Self, Self, C::Reducer) {
        let (left, right, reducer) = self.0.split_at(index);
        (Self(left, self.1), Self(right, self.1), reducer)
    }

    fn into_folder(self) -> Self::Folder {
        let region = self.1.start_region();
        Running(self.0.into_folder(), region)
    }

    fn full(&self) -> bool {
        self.0.full()
    }
}

impl<T, C: UnindexedConsumer<T>> UnindexedConsumer<T> for Queued<C> {
    fn split_off_left(&self) -> Self {
        Self(self.0.split_off_left(), self.1)
    }

    fn to_reducer(&self) -> C::Reducer {
        self.0.to_reducer()
    }
}

impl<T, F: Folder<T>> Folder<T> for Running<F> {
    type Result = F::Result;

    fn consume(self, item: T) -> Self {
        Self(self.0.consume(item), self.1)
    }

    fn consume_iter<I: IntoIterator<Item = T>>(self, items: I) -> Self {
        Self(self.0.consume_iter(items), self.1)
    }

    fn complete(self) -> F::Result {
        self.0.complete()
    }

    fn full(&self) -> bool {
        self.0.full()
    }
}

impl<T, C: ProducerCallback<T>> ProducerCallback<T> for Queued<C> {
    type Output = C::Output;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> C::Output {
        self.0.callback(Queued(producer, self.1))
    }
}

impl<P: Producer> Producer for Queued<P> {
    type Item = P::Item;
    type IntoIter = Running<P::IntoIter>;

    fn into_iter(self) -> Self::IntoIter {
        let region = self.1.start_region();
        Running(self.0.into_iter(), region)
    }

    fn min_len(&self) -> usize {
        self.0.min_len()
    }

    fn max_len(&self) -> usize {
        self.0.max_len()
    }

    fn split_at(self, index: usize) -> (Self, Self) {
        let (left, right) = self.0.split_at(index);
        (Self(left, self.1), Self(right, self.1))
    }

    fn fold_with<F: Folder<P::Item>>(self, folder: F) -> F {
        self.1.run(|| self.0.fold_with(folder))
    }
}

impl<I: Iterator> Iterator for Running<I> {
    type Item = I::Item;

    fn next(&mut self) -> Option<I::Item> {
        self.0.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Running<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        self.0.next_back()
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for Running<I> {}
