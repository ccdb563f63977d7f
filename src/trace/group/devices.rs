//! Groups the lines of a device that have no links of their own, by when their events happen.
//!
//! On a GPU, an event of a derived line takes the step of the first grouped kernel that starts in it. On a TPU, an
//! event takes that of the first grouped module that it overlaps, or of the first such step marker if those
//! are the steps.

use crate::trace::model::{Event, Flags, Line, Plane, Stat, Trace, names};

const TPU_MODULE_LINE: &str = "XLA Modules";

/// A grouped kernel or module.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Leader {
    /// The last moment at which an event may start and still follow it.
    last_chance: i64,
    start: i64,
    group: usize,
}

struct Follower {
    event: usize,
    group: usize,
    is_step_marker: bool,
}

pub fn follow(trace: &mut Trace) {
    let devices = trace.planes.iter().filter(|plane| plane.is_gpu() || plane.is_tpu());
    let followers: Vec<Follower> = devices.flat_map(|device| followers(trace, device)).collect();
    for Follower { event, group, is_step_marker } in followers {
        trace.events[event].join_group(group);
        if is_step_marker {
            trace.set_stat(event, Stat::text(names::STEP_NAME, trace.groups[group].name));
        }
    }
}

fn followers(trace: &Trace, device: &Plane) -> Vec<Follower> {
    let is_grouped = |line: &Line| trace.events[line.events.clone()].iter().any(|event| event.group_index().is_some());
    let markers_lead = trace.lines_of(device).iter().any(|line| trace.is_step_line(line) && is_grouped(line));
    let is_leading = |line: &&Line| match (device.is_tpu(), markers_lead) {
        (true, true) => trace.is_step_line(line),
        (true, false) => &trace.strings[line.name] == TPU_MODULE_LINE,
        (false, _) => !line.is_derived(),
    };
    let (leading, following): (Vec<&Line>, Vec<&Line>) = trace.lines_of(device).iter().partition(is_leading);
    if following.is_empty() {
        return Vec::new();
    }
    let leaders = leaders(trace, &leading, device.is_tpu());
    let mut followers = Vec::new();
    for line in following {
        let is_step_marker = trace.is_step_line(line);
        for (index, event) in trace.indexed_events(line.events.clone()) {
            if event.group_index().is_some() || event.flags.has(Flags::COUNTER) {
                continue;
            }
            if let Some(leader) = leader_of(&leaders, event) {
                followers.push(Follower { event: index, group: leader.group, is_step_marker });
            }
        }
    }
    followers
}

/// The grouped events of `lines`, sorted by `last_chance`.
fn leaders(trace: &Trace, lines: &[&Line], is_tpu: bool) -> Vec<Leader> {
    let mut leaders = Vec::new();
    for event in lines.iter().flat_map(|line| &trace.events[line.events.clone()]) {
        let Some(group) = event.group_index() else { continue };
        let last_chance = if is_tpu { event.start.max(event.end() - 1) } else { event.start };
        leaders.push(Leader { last_chance, start: event.start, group });
    }
    leaders.sort_unstable();
    leaders
}

fn leader_of<'a>(leaders: &'a [Leader], event: &Event) -> Option<&'a Leader> {
    let first = leaders.get(leaders.partition_point(|leader| leader.last_chance < event.start))?;
    let starts_in_time = first.start < event.end() || first.start == event.start;
    starts_in_time.then_some(first)
}
