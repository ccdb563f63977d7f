//! Whether a recording's process is running. The first row that applies decides.
//!
//! | Evidence | Its process is taken to be |
//! |---|---|
//! | Its file is locked. | Running |
//! | Its file says that it ended, or its part in this machine's `/dev/shm` is not locked. | Ended |
//! | Its file is not locked, and was made under this host name since this machine booted. | Ended |
//! | Its file was written in the last 10 seconds. A running process writes it every second. | Running |
//! | Its file is not locked, and was made by another container of this machine since it booted. | Ended |
//! | Its file was last written an hour ago or more. | Ended |
//! | None of these, as for a process on another machine that is stopped or cut off. | Silent |

use std::fs::File;
use std::time::Duration;

use super::io::is_locked;
use super::layout::{Header, Progress, Status};
use super::live::Live;
use super::machine::Machine;

/// A file touched this recently is in use. Drainers touch it each second; the margin is for slow disks and clock skew.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// After this long without a write, a process on another machine counts as ended. Before, it may just be paused.
const LONGEST_ABSENCE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Running,
    /// It is on another machine, and has not written for a while. Its run is neither joined nor deleted.
    Silent,
    Ended,
}

/// What is known of one recording.
#[derive(Clone, Copy, Default)]
struct Evidence {
    is_locked: Option<bool>,
    says_it_ended: bool,
    /// Whether its part in shared memory is on this machine, and not locked. A lock may be a rescuer's.
    is_live_part_free: bool,
    has_same_hostname: bool,
    has_same_boot: bool,
    silence: Duration,
}

impl Evidence {
    fn life(self) -> Life {
        if self.is_locked == Some(true) {
            return Life::Running;
        }
        if self.says_it_ended || self.is_live_part_free {
            return Life::Ended;
        }
        // On a network file system, a lock may be seen only on the machine that holds it.
        let is_free_on_its_kernel = self.has_same_boot && self.is_locked == Some(false);
        if is_free_on_its_kernel && self.has_same_hostname {
            Life::Ended
        } else if self.silence < LONGEST_SILENCE {
            Life::Running
        } else if is_free_on_its_kernel || self.silence >= LONGEST_ABSENCE {
            Life::Ended
        } else {
            Life::Silent
        }
    }
}

impl Life {
    /// Decides whether a recording's process is running. A file with no `header` may have only just been created.
    pub fn of(file: &File, header: Option<&Header>, here: &Machine) -> Self {
        let written = file.metadata().and_then(|metadata| metadata.modified());
        let mut evidence = Evidence {
            is_locked: is_locked(file),
            says_it_ended: Status::read(file).is_some_and(|status| status.progress != Progress::Recording),
            silence: written.ok().and_then(|written| written.elapsed().ok()).unwrap_or_default(),
            ..Evidence::default()
        };
        if let Some(header) = header {
            evidence.is_live_part_free = Live::of(header).is_some_and(|live| live.is_locked() == Some(false));
            evidence.has_same_hostname = header.machine.hostname == here.hostname;
            // Versions before 3 do not say.
            evidence.has_same_boot = match header.machine.boot {
                0 => evidence.has_same_hostname,
                boot => boot == here.boot,
            };
        }
        evidence.life()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The verdicts after 1 second, 1 minute and 2 hours without a write.
    fn over_time(evidence: Evidence) -> [Life; 3] {
        [1, 60, 7200].map(|seconds| Evidence { silence: Duration::from_secs(seconds), ..evidence }.life())
    }

    #[test]
    fn a_free_lock_proves_a_death_only_on_the_machine_that_took_it() {
        let elsewhere = Evidence { is_locked: Some(false), ..Evidence::default() };
        assert_eq!(over_time(elsewhere), [Life::Running, Life::Silent, Life::Ended]);
        assert_eq!(over_time(Evidence { has_same_hostname: true, ..elsewhere }), over_time(elsewhere));
        let in_another_container = Evidence { has_same_boot: true, ..elsewhere };
        assert_eq!(over_time(in_another_container), [Life::Running, Life::Ended, Life::Ended]);
        let here = Evidence { has_same_hostname: true, ..in_another_container };
        assert_eq!(over_time(here), [Life::Ended; 3]);
        assert_eq!(over_time(Evidence { is_live_part_free: true, ..elsewhere }), [Life::Ended; 3]);
        assert_eq!(over_time(Evidence { is_locked: None, ..here }), over_time(elsewhere));
    }

    #[test]
    fn a_held_lock_proves_life_however_long_the_silence() {
        assert_eq!(over_time(Evidence { is_locked: Some(true), ..Evidence::default() }), [Life::Running; 3]);
    }
}
