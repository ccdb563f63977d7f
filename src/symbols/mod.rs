//! The names of the functions in an ELF file. It knows nothing of recording.
//!
//! A file is read in blocks and never mapped, so one that is cut short or replaced meanwhile does no harm.

pub(crate) mod elf;
mod table;

pub(crate) use table::{OWN_PROGRAM, name_offsets};
