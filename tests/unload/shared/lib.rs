//! Puts traceme in a dynamic library, so that the host and the plugin have one copy between them.

pub use traceme;
