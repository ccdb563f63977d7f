//! Sets of captures.

/// A set of the recorder's slots, each of which holds one capture at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Audience(pub u64);

impl Audience {
    pub const NOBODY: Self = Self(0);

    #[inline(always)]
    pub fn only(slot: usize) -> Self {
        Self(1 << slot)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub fn has(self, slot: usize) -> bool {
        self.0 >> slot & 1 == 1
    }

    #[inline(always)]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The lowest slot, and the others.
    #[inline(always)]
    pub fn split_first(self) -> Option<(usize, Self)> {
        if self.is_empty() {
            return None;
        }
        Some((self.0.trailing_zeros() as usize, Self(self.0 & (self.0 - 1))))
    }

    /// As `split_first`, for a scope's hot path, but tries the `likely` slot first. The processor predicts that branch,
    /// so the thread's writer can be loaded before the audience has been.
    #[inline(always)]
    pub fn split_likely(self, likely: usize) -> Option<(usize, Self)> {
        #[cold]
        #[inline(never)]
        fn lowest_slot(audience: Audience) -> usize {
            audience.0.trailing_zeros() as usize
        }

        if self.is_empty() {
            return None;
        }
        let slot = if self.has(likely) { likely } else { lowest_slot(self) };
        Some((slot, self.without(Self::only(slot))))
    }

    #[inline(always)]
    pub fn slots(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let (slot, rest) = self.split_first()?;
            self = rest;
            Some(slot)
        })
    }
}

/// The captures that were in some slots at one moment. Unlike an `Audience`, it can be kept: it never comes to mean
/// later captures in those slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ticket {
    pub audience: Audience,
    /// The number of the latest capture at that moment.
    pub generation: u32,
}

impl Ticket {
    pub const NOBODY: Self = Self { audience: Audience::NOBODY, generation: 0 };

    /// Whether it names capture `number`, which is in `slot`.
    #[inline]
    pub fn names(self, slot: usize, number: u32) -> bool {
        // Numbers wrap.
        let had_started = self.generation.wrapping_sub(number) as i32 >= 0;
        number != 0 && self.audience.has(slot) && had_started
    }
}
