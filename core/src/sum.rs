//! `trace_add!`, and the numbers that it takes.

use crate::buffer::{Addition, Admitted, ThreadState, sums};
use crate::format::{Amount, Key, Tag};
use crate::local::{self, RECORDER};
use crate::site::Site;

/// Adds to sums on the innermost scope that is open on this thread. Directly inside a task, they are the task's, over
/// all of its polls.
///
/// ```text
/// trace_add!([level: n,] key = number [, key = number]...)
/// ```
///
/// A number is any integer of up to 64 bits, or a float. A key is written as for [`trace_me!`](crate::trace_me), and
/// nothing but the level is evaluated unless a running capture wants it. A sum reads like an argument, and is a column
/// of `traceme ops`. Calls in a loop change one record in place. The trace warns of those that found no scope open.
///
/// ```
/// use traceme::{HostTracer, Options, Value, trace_add, trace_me};
///
/// let tracer = HostTracer::start(Options::default())?;
/// {
///     trace_me!("parse");
///     for line in ["a,b", "c"] {
///         trace_add!(rows = 1, bytes = line.len());
///     }
/// }
/// let profile = tracer.stop();
/// let parse = profile.events().next().unwrap();
/// assert_eq!(parse.arg("rows"), Some(Value::Int(2)));
/// assert_eq!(parse.arg("bytes"), Some(Value::Uint(4)));
/// # Ok::<(), traceme::Error>(())
/// ```
///
/// - A sum replaces an argument with the same key. A scope that is open in a snapshot or a dump has its sums so far.
/// - A scope that the capture does not record is passed over, and its sums go to the next one out. To leave them out
///   with it, give the call the same level.
/// - Spans and activities take no sums, as they are not open on any one thread.
/// - A task's sums, like its busy time, are those of the polls that the trace has. A ring may have overwritten earlier
///   ones.
#[macro_export]
macro_rules! trace_add {
    (level: $level:expr, $($sums:tt)+) => {
        $crate::__add!($level, [] $($sums)+)
    };
    ($($sums:tt)+) => {
        $crate::__add!(1, [] $($sums)+)
    };
}

/// Parses the sums into `(key, number)` pairs, and adds them.
#[doc(hidden)]
#[macro_export]
macro_rules! __add {
    ($level:expr, [$($pair:tt)*] $key:ident = $number:expr $(, $($rest:tt)*)?) => {
        $crate::__add!($level, [$($pair)* (::core::stringify!($key), $number)] $($($rest)*)?)
    };
    ($level:expr, [$($pair:tt)*] $key:literal = $number:expr $(, $($rest:tt)*)?) => {
        $crate::__add!($level, [$($pair)* ($key, $number)] $($($rest)*)?)
    };
    ($level:expr, [$($pair:tt)*] $key:ident $(, $($rest:tt)*)?) => {
        $crate::__add!($level, [$($pair)* (::core::stringify!($key), $key)] $($($rest)*)?)
    };
    ($level:expr, [$(($key:expr, $number:expr))+]) => {{
        static __TRACEME_SITE: $crate::__private::Site = $crate::__private::Site::new(
            $crate::__private::Kind::Instant,
            $crate::__private::Name::Chosen(""),
            &[$($crate::__private::Key::Arg($key)),+],
            $crate::__private::Place { module: ::core::module_path!(), file: ::core::file!(), line: ::core::line!() },
        );
        if let ::core::option::Option::Some(site) = $crate::__event!(@admit &__TRACEME_SITE, $level) {
            $crate::__private::add(&__TRACEME_SITE, site, $crate::__event!(@values $($number,)+));
        }
    }};
}

#[diagnostic::on_unimplemented(message = "`{Self}` cannot be added to a sum", note = "a sum takes integers and floats")]
pub trait Addend {
    fn amount(&self) -> Amount;
}

macro_rules! addends {
    ($tag:ident($to_bits:expr, $wide:ty): $($number:ty),+) => {$(
        impl Addend for $number {
            #[inline(always)]
            fn amount(&self) -> Amount {
                Amount { tag: Tag::$tag, bits: $to_bits(*self as $wide) }
            }
        }
    )+};
}

addends!(Int(i64::cast_unsigned, i64): i8, i16, i32, i64, isize);
addends!(Uint(u64::from, u64): u8, u16, u32, u64, usize);
addends!(Float(f64::to_bits, f64): f32, f64);

impl<T: Addend> Addend for &T {
    #[inline(always)]
    fn amount(&self) -> Amount {
        T::amount(self)
    }
}

/// The numbers of one call, as nested pairs, whose types let the compiler fold their tags to constants.
pub trait Addends {
    const COUNT: u8;

    /// Gives each with its place, which is `first` for the first.
    fn each(&self, first: u8, visit: impl FnMut(u8, Amount));
}

impl Addends for () {
    const COUNT: u8 = 0;

    #[inline(always)]
    fn each(&self, _: u8, _: impl FnMut(u8, Amount)) {}
}

impl<A: Addend, Rest: Addends> Addends for (&A, Rest) {
    const COUNT: u8 = 1 + Rest::COUNT;

    #[inline(always)]
    fn each(&self, first: u8, mut visit: impl FnMut(u8, Amount)) {
        visit(first, self.0.amount());
        self.1.each(first + 1, visit);
    }
}

/// Not inlined, to keep call sites small; sites with the same types share one copy.
#[inline(never)]
pub fn add<A: Addends>(site: &Site, admitted: Admitted, addends: A) {
    let added = local::peek(
        #[inline(always)]
        |thread| add_in_place(thread, admitted, &addends),
    );
    if added < A::COUNT {
        add_rest(site, admitted, addends, added);
    }
}

/// The usual case of one capture, in which the sums have records already. Returns how many of the first it added.
#[inline(always)]
fn add_in_place(thread: &ThreadState, admitted: Admitted, addends: &impl Addends) -> u8 {
    let Some((slot, others)) = admitted.audience.split_first() else { return 0 };
    let Some(scope) = thread.open_scopes.innermost_at_hand().filter(|_| others.is_empty()) else { return 0 };
    let mut added = 0;
    addends.each(
        0,
        #[inline(always)]
        |index, amount| {
            let addition = Addition { site: admitted.site(), index, slot, amount };
            if added == index && sums::try_add(&RECORDER, thread, addition, Some(scope)) {
                added += 1;
            }
        },
    );
    added
}

#[inline(never)]
fn add_rest(site: &Site, admitted: Admitted, addends: impl Addends, first: u8) {
    addends.each(0, |index, amount| {
        if index >= first {
            add_in_each_capture(site, admitted, index, amount);
        }
    });
}

fn add_in_each_capture(site: &Site, admitted: Admitted, index: u8, amount: Amount) {
    let Some(Key::Arg(key)) = site.keys.get(usize::from(index)) else { return };
    for slot in admitted.audience.slots() {
        let addition = Addition { site: admitted.site(), index, slot, amount };
        local::with_thread(|thread| sums::add(&RECORDER, thread, addition, key));
    }
}
