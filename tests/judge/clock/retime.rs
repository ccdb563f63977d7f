//! Moves a recorded trace into virtual time.
//!
//! Only the order of the real timestamps is kept. Each is a microsecond after the one before, plus the jumps between.
//!
//! ```text
//! real       a  b      (jump to 5 ms)   c        d
//! retimed    0  1 µs                    5.003 ms 5.004 ms
//! ```

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use traceme::Profile;
use traceme::xspace::{XEvent, XEventData, XPlane, XStatValue};

const MARK: &str = "judge::jump";
const PS_PER_NS: i64 = 1000;
/// About what a poll or a wake takes in an optimised program.
const GAP_PS: i64 = 1_000_000;

/// The virtual time after each mark in the trace.
#[derive(Default)]
pub struct Jumps(Mutex<Vec<Duration>>);

impl Jumps {
    /// Whatever is recorded after this call happens at `now` or later.
    pub fn mark(&self, now: Duration) {
        let mut times = self.0.lock().unwrap();
        traceme::trace_instant!("judge::jump", jump = times.len());
        times.push(now);
    }

    /// For a jump whose length is known only afterwards.
    pub fn correct_last(&self, now: Duration) {
        *self.0.lock().unwrap().last_mut().unwrap() = now;
    }

    /// Returns the trace in virtual time, without the marks.
    pub fn retime(&self, profile: &Profile) -> Profile {
        let new_times = self.new_times(profile);
        let mut space = profile.to_xspace();
        let lines = space.planes.iter().flat_map(|plane| &plane.lines);
        assert!(lines.into_iter().all(|line| line.timestamp_ns == 0), "all lines count from the trace's start");
        for plane in &mut space.planes {
            for line in &mut plane.lines {
                line.events.retain(|event| plane.event_metadata[&event.metadata_id].name != MARK);
                line.duration_ps = 0;
                for event in &mut line.events {
                    move_event(event, &new_times);
                }
            }
            plane.lines.retain(|line| !line.events.is_empty());
            move_stop_time(plane, new_times.values().next_back().copied().unwrap_or(0));
        }
        Profile::from_xspace(&space).unwrap()
    }

    /// The virtual time for each real one, in picoseconds.
    fn new_times(&self, profile: &Profile) -> BTreeMap<i64, i64> {
        let jumps = self.0.lock().unwrap();
        let mut marks = Vec::new();
        let mut times = BTreeMap::new();
        for event in profile.events() {
            if event.name() == MARK {
                let jump = event.arg("jump").and_then(|value| value.as_i64()).unwrap();
                marks.push((event.start_ps(), jumps[jump as usize]));
            } else {
                times.insert(event.start_ps(), 0);
                times.insert(event.end_ps(), 0);
            }
        }
        marks.sort_unstable();
        for (rank, (real, new)) in times.iter_mut().enumerate() {
            let passed = marks.partition_point(|(mark, _)| mark < real);
            let now = marks[..passed].last().map_or(Duration::ZERO, |(_, now)| *now);
            *new = now.as_nanos() as i64 * PS_PER_NS + rank as i64 * GAP_PS;
        }
        times
    }
}

fn move_event(event: &mut XEvent, new_times: &BTreeMap<i64, i64>) {
    let start = match event.data {
        Some(XEventData::OffsetPs(offset)) => offset,
        _ => 0,
    };
    event.data = Some(XEventData::OffsetPs(new_times[&start]));
    event.duration_ps = new_times[&(start + event.duration_ps)] - new_times[&start];
}

/// One plane says when the capture began and ended.
fn move_stop_time(plane: &mut XPlane, length_ps: i64) {
    let find = |name| plane.stats.iter().position(|stat| plane.stat_metadata[&stat.metadata_id].name == name);
    let (Some(start), Some(stop)) = (find("profile_start_time"), find("profile_stop_time")) else {
        return;
    };
    let Some(XStatValue::Uint64Value(start_ns)) = plane.stats[start].value else {
        panic!("the start of a capture is a number of nanoseconds");
    };
    plane.stats[stop].value = Some(XStatValue::Uint64Value(start_ns + (length_ps / PS_PER_NS) as u64));
}
