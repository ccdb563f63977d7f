//! What has to be guessed, because the recorder could not have left a fact. No guess overrides a recorded edge.

mod endings;
pub mod limits;
pub mod outcomes;
pub mod peers;
pub mod rivals;
pub mod unlinked;
pub mod waits;
pub mod wakers;
