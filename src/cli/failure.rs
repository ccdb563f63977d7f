//! How a command ends.

use std::io;

/// Why a command did not finish.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Trace(#[from] crate::Error),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    /// What was asked for cannot be done with these traces.
    #[error("{0}")]
    Request(String),
    /// Not an error: an answer to `--fail-above`, which has been printed.
    #[error("slower than --fail-above allows")]
    TooSlow,
    /// The other such answer.
    #[error("the runs cannot settle --fail-above")]
    Undecided,
}

pub type Outcome<T = ()> = Result<T, Failure>;

impl Failure {
    /// Whether the reader of the output has what it wanted and has gone, as with `| head`.
    pub fn is_closed_pipe(&self) -> bool {
        match self {
            Self::Output(cause) | Self::Trace(crate::Error::Write { cause, .. }) => {
                cause.kind() == io::ErrorKind::BrokenPipe
            }
            _ => false,
        }
    }
}
