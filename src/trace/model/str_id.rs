//! The id of an interned string.

/// Within one trace, equal text has equal ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Zeroable)]
pub struct Str(pub u32);

impl Str {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
