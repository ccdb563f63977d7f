//! Lengths of time that can be summed over any number of events.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

const PS_PER_NS: i128 = 1000;

/// A length of time, or a difference of two, exact to the picosecond.
///
/// It is displayed in a readable unit, and serialised as whole nanoseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i128);

impl Time {
    /// No time.
    pub const ZERO: Self = Self(0);

    /// Creates a time from picoseconds.
    pub fn from_ps(ps: impl Into<i128>) -> Self {
        Self(ps.into())
    }

    pub(crate) fn from_ns(ns: i64) -> Self {
        Self(i128::from(ns) * PS_PER_NS)
    }

    /// Rounds an estimate in picoseconds to whole nanoseconds, as it is no more accurate than that.
    pub(crate) fn rounded(ps: f64) -> Self {
        Self::from_ns((ps / PS_PER_NS as f64).round() as i64)
    }

    /// The time in picoseconds.
    pub fn ps(self) -> i128 {
        self.0
    }

    /// The picoseconds as a float. It goes through `i64` if it can, as converting from 128 bits is slow.
    #[inline]
    pub(crate) fn ps_f64(self) -> f64 {
        #[cold]
        fn from_wide(ps: i128) -> f64 {
            ps as f64
        }
        i64::try_from(self.0).map_or_else(|_| from_wide(self.0), |ps| ps as f64)
    }

    /// The time in nanoseconds, rounded to the nearest.
    pub fn ns(self) -> i128 {
        self.0.saturating_add(PS_PER_NS / 2).div_euclid(PS_PER_NS)
    }

    /// This time as a percentage of `whole`, or 0 if `whole` is zero.
    pub fn percent_of(self, whole: Self) -> f64 {
        if whole.0 == 0 { 0.0 } else { 100.0 * self.ps_f64() / whole.ps_f64() }
    }

    pub(crate) fn abs(self) -> Self {
        Self(self.0.abs())
    }

    /// This time, or `None` if it rounds to 0 ns.
    pub(crate) fn nonzero(self) -> Option<Self> {
        (self.ns() != 0).then_some(self)
    }
}

impl From<std::time::Duration> for Time {
    fn from(duration: std::time::Duration) -> Self {
        Self(duration.as_nanos() as i128 * PS_PER_NS)
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sum for Time {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ps", self.0)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let ns = self.ns().clamp(i64::MIN.into(), i64::MAX.into());
        serializer.serialize_i64(ns as i64)
    }
}
