//! Locks on ranges of a file, which belong to the open file and not to the process. Linux only: elsewhere, none is
//! taken or found.

pub use os::{find, lock_for_reading, unlock};

#[cfg(all(linux, target_pointer_width = "64"))]
mod os {
    use std::fs::File;
    use std::ops::Range;
    use std::os::fd::AsRawFd;

    /// Calls `fcntl` with a non-blocking lock command. Returns the `flock` as the system left it.
    fn call(file: &File, command: libc::c_int, kind: libc::c_int, range: Range<u64>) -> Option<libc::flock> {
        // SAFETY: a `flock` is plain integers.
        let mut lock: libc::flock = unsafe { std::mem::zeroed() };
        lock.l_type = kind as libc::c_short;
        lock.l_start = range.start.try_into().ok()?;
        lock.l_len = (range.end - range.start).try_into().ok()?;
        // SAFETY: these commands take a pointer to a `flock`, and this one is live.
        (unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } == 0).then_some(lock)
    }

    pub fn lock_for_reading(file: &File, range: Range<u64>) {
        call(file, libc::F_OFD_SETLK, libc::F_RDLCK, range);
    }

    pub fn unlock(file: &File, range: Range<u64>) {
        call(file, libc::F_OFD_SETLK, libc::F_UNLCK, range);
    }

    /// Finds a lock that another open file holds in `range`. `None` if that lock reaches to the end of the file.
    pub fn find(file: &File, range: Range<u64>) -> Option<Range<u64>> {
        let lock = call(file, libc::F_OFD_GETLK, libc::F_WRLCK, range)?;
        let start = lock.l_start as u64;
        (libc::c_int::from(lock.l_type) != libc::F_UNLCK && lock.l_len > 0).then(|| start..start + lock.l_len as u64)
    }
}

#[cfg(not(all(linux, target_pointer_width = "64")))]
mod os {
    use std::fs::File;
    use std::ops::Range;

    pub fn lock_for_reading(_file: &File, _range: Range<u64>) {}

    pub fn unlock(_file: &File, _range: Range<u64>) {}

    pub fn find(_file: &File, _range: Range<u64>) -> Option<Range<u64>> {
        None
    }
}
