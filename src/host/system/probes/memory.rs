//! Copies of the process's own memory, by `process_vm_readv`.

use std::ffi::c_void;
use std::io;

/// Fills `buffer` from `address`, up to the first page that cannot be read, and returns how much that was. A signal
/// handler may call it. A seccomp filter may kill for it.
pub fn copy_own_memory(buffer: &mut [u8], address: u64) -> io::Result<usize> {
    // The process's id would not do once its first thread has ended.
    let thread = rustix::thread::gettid().as_raw_nonzero().get();
    let from = libc::iovec { iov_base: address as *mut c_void, iov_len: buffer.len() };
    let to = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: only the buffer is written. The kernel makes the copy, so it cannot fault wherever the address leads.
    let copied = unsafe { libc::process_vm_readv(thread, &to, 1, &from, 1, 0) };
    usize::try_from(copied).map_err(|_| io::Error::last_os_error())
}
