//! What `consumes:` takes: one link, or any number.

use std::borrow::Borrow;
use std::cell::Cell;

use crate::args::{Arg, ArgValue, LinkIds};
use crate::link::Link;

#[diagnostic::on_unimplemented(
    message = "`consumes:` cannot take `{Self}`",
    note = "give it a `Link`, or a slice, `Option` or iterator of links"
)]
pub trait Consumed: Sized {
    type Value: Arg;

    fn into_value(self) -> Self::Value;

    fn into_links(self) -> impl Iterator<Item = Link>;
}

impl Consumed for Link {
    type Value = u64;

    #[inline(always)]
    fn into_value(self) -> u64 {
        self.id()
    }

    fn into_links(self) -> impl Iterator<Item = Link> {
        std::iter::once(self)
    }
}

impl<Links: IntoIterator<Item: Borrow<Link>>> Consumed for Links {
    type Value = LinkList<Links>;

    fn into_value(self) -> LinkList<Links> {
        LinkList(Cell::new(Some(self)))
    }

    fn into_links(self) -> impl Iterator<Item = Link> {
        self.into_iter().map(|link| *link.borrow())
    }
}

/// For an event with `consumes:` twice.
pub fn consume_both(first: impl Consumed, second: impl Consumed) -> impl Iterator<Item = Link> {
    first.into_links().chain(second.into_links())
}

/// It is recorded in pieces after its event, so it may have any length and needs no allocation.
pub struct LinkList<Links>(Cell<Option<Links>>);

impl<Links: Consumed> Arg for LinkList<Links> {
    fn value(&self) -> ArgValue<'_> {
        ArgValue::Links(self)
    }
}

impl<Links: Consumed> LinkIds for LinkList<Links> {
    fn each(&self, visit: &mut dyn FnMut(u64)) {
        for link in self.0.take().into_iter().flat_map(Consumed::into_links) {
            visit(link.id());
        }
    }
}
