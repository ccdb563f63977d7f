//! Typed argument values.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

/// An argument on its way into a record.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Absent,
    Int(i64),
    Uint(u64),
    Float(f64),
    Bool(bool),
    Str(&'a str),
    Bytes(&'a [u8]),
    Display(&'a dyn fmt::Display),
}

/// A type that can be an argument as it is: any integer or float, `bool`, `char`, strings, bytes,
/// `format_args!`, and references, smart pointers and `Option`s of those. `None` leaves the argument out.
///
/// For anything else, write `key = %value` for its `Display` form or `key = ?value` for its `Debug` form.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a trace argument as it is",
    note = "write `key = %value` to record it with `Display`, or `key = ?value` with `Debug`"
)]
pub trait Arg {
    #[doc(hidden)]
    fn value(&self) -> Value<'_>;
}

macro_rules! args {
    ($([$($generics:tt)*] $($ty:ty),+ => |$this:ident| $value:expr;)*) => {
        $(args!(@each [$($generics)*] $($ty),+ => |$this| $value);)*
    };
    (@each $generics:tt $($ty:ty),+ => |$this:ident| $value:expr) => { $(args!(@one $generics $ty, $this, $value);)+ };
    (@one [$($generics:tt)*] $ty:ty, $this:ident, $value:expr) => {
        impl<$($generics)*> Arg for $ty {
            #[inline(always)]
            fn value(&self) -> Value<'_> {
                let $this = self;
                $value
            }
        }
    };
}

args! {
    [] i8, i16, i32, isize => |this| Value::Int(*this as i64);
    [] i64 => |this| Value::Int(*this);
    [] u8, u16, u32, usize => |this| Value::Uint(*this as u64);
    [] u64 => |this| Value::Uint(*this);
    [] i128 => |this| i64::try_from(*this).map_or(Value::Display(this), Value::Int);
    [] u128 => |this| u64::try_from(*this).map_or(Value::Display(this), Value::Uint);
    [] f32 => |this| Value::Float((*this).into());
    [] f64 => |this| Value::Float(*this);
    [] bool => |this| Value::Bool(*this);
    [] str, String => |this| Value::Str(this);
    [] [u8], Vec<u8> => |this| Value::Bytes(this);
    [const N: usize] [u8; N] => |this| Value::Bytes(this);
    [] char, fmt::Arguments<'_> => |this| Value::Display(this);
    [] Value<'_> => |this| *this;
    [T: Arg + ?Sized] &T, &mut T, Box<T>, Rc<T>, Arc<T> => |this| T::value(this);
    [T: Arg + ToOwned + ?Sized] Cow<'_, T> => |this| T::value(this);
    [T: Arg] Option<T> => |this| this.as_ref().map_or(Value::Absent, T::value);
}

/// The values of one event. The macros build nested pairs, whose types let the compiler fold the tags to a constant.
pub trait Values {
    fn each<'a>(&'a self, visit: impl FnMut(Value<'a>));
}

impl Values for () {
    #[inline(always)]
    fn each<'a>(&'a self, _: impl FnMut(Value<'a>)) {}
}

impl<A: Arg + ?Sized, Rest: Values> Values for (&A, Rest) {
    #[inline(always)]
    fn each<'a>(&'a self, mut visit: impl FnMut(Value<'a>)) {
        visit(self.0.value());
        self.1.each(visit);
    }
}

impl Values for &[Value<'_>] {
    #[inline(always)]
    fn each<'a>(&'a self, visit: impl FnMut(Value<'a>)) {
        self.iter().copied().for_each(visit);
    }
}

impl<V: Values> Values for (&V,) {
    #[inline(always)]
    fn each<'a>(&'a self, visit: impl FnMut(Value<'a>)) {
        self.0.each(visit);
    }
}
