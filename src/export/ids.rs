//! The ids of processes, tracks and arrows in one exported file.

use foldhash::{HashMap, HashSet};

use crate::trace::model::Line;

/// Viewers merge threads of one id, and take a thread with its process's id for the main thread. So no two processes
/// or tracks in a file have the same id.
#[derive(Default)]
pub struct Ids {
    last_track: u32,
    last_arrow: u64,
    /// The system ids that threads have kept.
    claimed: HashSet<u32>,
    processes: HashMap<String, u32>,
}

impl Ids {
    /// Reserves the line's system id for it, unless the file has that id already or a viewer could not hold it.
    pub fn claim_system_id(&mut self, line: &Line) -> Option<u32> {
        let id = i32::try_from(line.system_id?).ok()?.cast_unsigned();
        if id <= self.last_track || self.claimed.contains(&id) {
            return None;
        }
        self.claimed.insert(id);
        Some(id)
    }

    /// The same name gives the same id, so that a flight recorder's dumps and its ring are one process.
    pub fn of_process(&mut self, name: &str) -> u32 {
        if let Some(id) = self.processes.get(name) {
            return *id;
        }
        let id = self.next_track();
        self.processes.insert(name.into(), id);
        id
    }

    /// For a process or a track. They ascend.
    pub fn next_track(&mut self) -> u32 {
        self.last_track += 1;
        while self.claimed.contains(&self.last_track) {
            self.last_track += 1;
        }
        self.last_track
    }

    pub fn next_arrow(&mut self) -> u64 {
        self.last_arrow += 1;
        self.last_arrow
    }
}
