//! What sort of trouble a run is in, if any.

mod dispatch;
mod overload;
mod state;
mod stuck;

pub use dispatch::Dispatch;
pub use overload::Overload;
pub use state::{Situation, State};
pub use stuck::Stuck;
