//! `#[trace]` on the shapes that async functions have. None may add a warning.
#![deny(warnings)]

use std::convert::Infallible;
use std::error::Error;
use std::fmt::{self, Display};
use std::pin::Pin;

use futures_util::FutureExt;
use traceme::{Value, trace};

use crate::polling::{finish, pause, poll};
use crate::row;
use crate::support::{isolated, named, step_name};

struct Store(Vec<String>);

impl Store {
    #[trace(index)]
    async fn get(&self, index: usize) -> &str {
        pause().await;
        &self.0[index]
    }

    #[trace(step: 7, "request", item = %item, len = ?self.0.len())]
    async fn put<T: Display>(&mut self, item: T) {
        self.0.push(item.to_string());
        self.get(0).await;
    }

    #[trace]
    async fn into_len(mut self, (extra, _): (usize, u8)) -> usize {
        self.0.pop();
        self.0.len() + extra
    }
}

#[trace]
async fn parse(text: &str) -> Result<i32, Box<dyn Error + Send + Sync>> {
    Ok(text.parse()?)
}

#[trace]
async fn coerced(is_number: bool) -> Box<dyn Display> {
    if is_number {
        return Box::new(1);
    }
    Box::new("one")
}

#[trace]
async fn opaque(text: impl AsRef<str>) -> Result<impl Iterator<Item = u8>, Box<dyn Error>> {
    if text.as_ref().is_empty() {
        return Err(Box::new(fmt::Error));
    }
    Ok(0..text.as_ref().parse()?)
}

#[trace]
async fn shown() -> impl Display {
    5
}

#[trace]
async fn forever() -> ! {
    loop {
        pause().await;
    }
}

#[trace]
async fn infallible() -> Infallible {
    forever().await
}

#[trace(len = text.len())]
fn pinned(text: String) -> Pin<Box<dyn Future<Output = String> + Send>> {
    Box::pin(async move {
        pause().await;
        text
    })
}

#[trace]
fn boxed() -> Pin<Box<dyn Future<Output = ()> + Send>> {
    async { pause().await }.boxed()
}

#[trace]
fn bare(number: u8) -> impl Future<Output = u8> {
    let doubled = number * 2;
    async move { doubled }
}

fn sendable<T: Send>(value: T) -> T {
    value
}

#[test]
fn methods_are_tasks_with_arguments_and_stay_send() {
    let mut store = Store(Vec::new());
    let profile = isolated(|| finish(sendable(store.put(4))));
    let request = profile.steps().next().unwrap().root();
    assert!(request.args().eq([("step_num", Value::Int(7)), ("item", Value::Str("4")), ("len", Value::Str("0"))]));
    assert_eq!(named(&profile, "get").map(step_name).collect::<Vec<_>>(), [Some("request 7"); 3]);
    assert_eq!(finish(store.get(0)), "4");
    assert_eq!(finish(store.into_len((2, 0))), 2);
}

#[test]
fn return_values_are_unchanged() {
    let profile = isolated(|| {
        assert_eq!(finish(sendable(parse("3"))).unwrap(), 3);
        assert!(finish(parse("x")).is_err());
        assert_eq!(finish(coerced(true)).to_string(), "1");
        assert_eq!(finish(coerced(false)).to_string(), "one");
        assert!(finish(opaque("")).is_err());
        assert!(finish(opaque("x")).is_err());
        assert_eq!(finish(opaque("2")).unwrap().count(), 2);
        assert_eq!(finish(shown()).to_string(), "5");
        assert!(poll(Box::pin(infallible()).as_mut()).is_pending());
    });
    let expected = [("parse", 2, 0), ("coerced", 2, 0), ("opaque", 3, 0), ("shown", 1, 0), ("forever", 1, 1)];
    for (name, count, cancelled) in expected {
        let row = row(&profile, name);
        assert_eq!((row.count, row.cancelled), (count, cancelled), "{name}");
    }
}

#[test]
fn a_function_that_ends_in_an_async_block_is_a_task() {
    let profile = isolated(|| {
        assert_eq!(finish(pinned("a".into())), "a");
        finish(boxed());
        assert_eq!(finish(bare(2)), 4);
    });
    for (name, polls) in [("pinned", 2), ("boxed", 2), ("bare", 1)] {
        let row = row(&profile, name);
        assert_eq!((row.count, row.polls), (1, polls), "{name}");
    }
}

/// Functions that each call the next, and use their argument afterwards.
macro_rules! chain {
    (#[$attribute:meta] $last:ident) => {
        async fn $last(bytes: [u8; 1024]) -> u8 {
            bytes[0]
        }
    };
    (#[$attribute:meta] $first:ident $second:ident $($rest:ident)*) => {
        #[$attribute]
        pub async fn $first(bytes: [u8; 1024]) -> u8 {
            $second(bytes).await + bytes[1]
        }
        chain!(#[$attribute] $second $($rest)*);
    };
}

#[test]
fn the_attribute_takes_no_more_room_or_depth_than_instrument() {
    mod instrumented {
        chain!(#[tracing::instrument(skip_all)] a b c d e f);
    }
    mod traced {
        // `#[instrument]` overflows the compiler's limit at twelve.
        chain!(#[traceme::trace] s t u v w x y z a b c d e f);
    }
    assert!(size_of_val(&traced::a([0; 1024])) <= size_of_val(&instrumented::a([0; 1024])));
    assert_eq!(finish(sendable(traced::s([1; 1024]))), 14);
}
