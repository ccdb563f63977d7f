//! The links that a span's events consume.

use traceme_core::__private::{Consumed, Key, Role, consume_both};

use crate::{Arg, ArgValue, Link};

/// Replaces the links that an event consumes. It is in the step of the first.
#[cold]
pub(super) fn add_links(cause: Option<u64>, follows: &[Link], add: impl FnOnce(Key, ArgValue)) {
    let cause = cause.map(Link::from_id);
    let links = consume_both(cause, follows.iter().filter(|link| Some(**link) != cause)).into_value();
    add(Key::Role(Role::Consumes), links.value());
}
