//! The library's only way of printing messages.

use std::io::{self, Write};

use super::system::signals::without_write_signals;
use super::thread::{self, HOSTS_TABLE};

/// Writes to standard error without its lock, which a stuck thread may hold. Errors are ignored.
pub fn report(text: &str) {
    debug_assert_eq!(thread::table(), HOSTS_TABLE, "this thread has no standard error");
    let _ = without_write_signals(|| Unlocked.write_all(text.as_bytes()));
}

struct Unlocked;

impl Write for Unlocked {
    #[cfg(unix)]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(io::stderr(), bytes)?)
    }

    #[cfg(windows)]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let own = std::os::windows::io::AsHandle::as_handle(&io::stderr()).try_clone_to_owned()?;
        std::fs::File::from(own).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
