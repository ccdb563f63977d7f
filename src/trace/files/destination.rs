//! What an output path leads to.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// The most symbolic links to follow, which is also Linux's limit.
const MOST_LINKS: usize = 40;

pub enum Destination {
    /// A regular file, or the place for a new one. The path is absolute, and not a symbolic link.
    File { path: PathBuf, old: Option<Metadata> },
    /// An output that can be neither replaced nor read back.
    Stream(Stream),
}

pub enum Stream {
    /// A FIFO or a device.
    Special(PathBuf),
    /// A file that a process has open, as `/proc/PID/fd/NUMBER` or `/dev/fd/NUMBER`.
    Descriptor(PathBuf),
}

impl Destination {
    /// Finds what `given` leads to. It follows links one by one, as the last may dangle or stand for a descriptor.
    pub fn of(given: &Path) -> io::Result<Self> {
        let old = match fs::metadata(given) {
            Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Ok(old) => Some(old),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        let mut path = std::path::absolute(given)?;
        for _ in 0..MOST_LINKS {
            if let Some(descriptor) = as_descriptor(&path) {
                return Ok(Self::Stream(Stream::Descriptor(descriptor)));
            }
            let Ok(target) = fs::read_link(&path) else { break };
            path.pop();
            path.push(target);
        }
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self::Stream(Stream::Special(path)));
        }
        Ok(Self::File { path, old })
    }
}

/// Whether the path leads to a FIFO, a device or an open descriptor.
pub fn is_stream(path: &Path) -> bool {
    matches!(Destination::of(path), Ok(Destination::Stream(_)))
}

fn as_descriptor(path: &Path) -> Option<PathBuf> {
    let directory = path.parent()?.canonicalize().ok()?;
    let is_in_proc = directory.starts_with("/proc") && directory.ends_with("fd");
    let holds_descriptors = is_in_proc || directory == Path::new("/dev/fd");
    holds_descriptors.then_some(directory.join(path.file_name()?))
}

#[cfg(posix)]
impl Stream {
    /// Opens the stream for writing. For a FIFO, this waits for a reader.
    pub fn open(&self) -> io::Result<File> {
        match self {
            Self::Special(path) => File::options().write(true).open(path),
            Self::Descriptor(path) => match standard_stream(path) {
                Some(stream) => stream,
                None if appends(path) => File::options().append(true).open(path),
                None => File::create(path),
            },
        }
    }

    /// Opens it without waiting or emptying it. `None` is a FIFO that has no reader yet.
    pub fn probe(&self) -> io::Result<Option<File>> {
        use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

        let (Self::Special(path) | Self::Descriptor(path)) = self;
        if let Some(stream) = standard_stream(path) {
            return stream.map(|_| None);
        }
        let is_fifo = fs::metadata(path)?.file_type().is_fifo();
        match File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path) {
            Err(error) if is_fifo && error.raw_os_error() == Some(libc::ENXIO) => Ok(None),
            opened => opened.map(Some),
        }
    }
}

#[cfg(not(posix))]
impl Stream {
    pub fn open(&self) -> io::Result<File> {
        let (Self::Special(path) | Self::Descriptor(path)) = self;
        File::create(path)
    }

    pub fn probe(&self) -> io::Result<Option<File>> {
        Ok(None)
    }
}

/// A copy of standard output or error, if the descriptor is one. Opening it by name would lose its position, and
/// fails for a socket or another user's pipe.
#[cfg(posix)]
fn standard_stream(descriptor: &Path) -> Option<io::Result<File>> {
    use std::os::fd::AsFd;

    let is_in_own_proc = fs::canonicalize("/proc/self").is_ok_and(|own| descriptor.starts_with(own));
    if !is_in_own_proc && !descriptor.starts_with("/dev/fd") {
        return None;
    }
    let copy = match descriptor.file_name()?.to_str()? {
        "1" => io::stdout().as_fd().try_clone_to_owned(),
        "2" => io::stderr().as_fd().try_clone_to_owned(),
        _ => return None,
    };
    Some(copy.map(File::from))
}

/// Whether the descriptor was opened for appending. If that is unknown, appending loses nothing.
#[cfg(posix)]
fn appends(descriptor: &Path) -> bool {
    descriptor_flags(descriptor).is_none_or(|flags| flags & libc::O_APPEND != 0)
}

#[cfg(posix)]
fn descriptor_flags(descriptor: &Path) -> Option<i32> {
    let info_path = descriptor.parent()?.with_file_name("fdinfo").join(descriptor.file_name()?);
    let info = fs::read_to_string(info_path).ok()?;
    let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
    i32::from_str_radix(octal.trim(), 8).ok()
}
