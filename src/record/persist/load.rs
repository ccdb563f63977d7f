//! Reads a recording file as a trace, whether its process is running, has died or has finished.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use traceme_core::__runtime::{Anchor, steady_ns};

use super::io::{Storage, atomic};
use super::layout::{self, Header, MAGIC, Progress, Status};
use super::life::Life;
use super::live::Live;
use super::machine::Machine;
use super::readings;
use super::select::{Catalogue, KnownSites, Selection};
use super::stored::Index;
use crate::base::text::counted;
use crate::base::time::Time;
use crate::base::time_of_day::TimeRange;
use crate::record::collect::{Keep, Request};
use crate::record::memory::Budget;
use crate::record::recording::{Chunks, Recording};
use crate::record::{collect, memory};
use crate::trace::files::label::{Fate, Label, Origin};
use crate::trace::files::read::long_texts;
use crate::trace::model::{Period, Trace};

/// The most memory for one load, however much is free, as more takes minutes to analyse. A period reaches the rest.
const MOST_BYTES: usize = u32::MAX as usize;

pub fn is_recording(start: &[u8]) -> bool {
    start.starts_with(&MAGIC.to_le_bytes())
}

/// Reads the start time from a recording's header.
pub fn started_unix_ns(file: &File) -> Option<u64> {
    Some(Header::read(file).ok()?.started_unix_ns)
}

pub fn is_recording_file(path: &Path) -> bool {
    open(path).is_some()
}

/// Opens the file if it is a recording.
fn open(path: &Path) -> Option<File> {
    // Opening a FIFO would take its one writer from whoever reads it next.
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let mut start = [0; 8];
    file.read_bytes(0, &mut start).ok()?;
    is_recording(&start).then_some(file)
}

/// Reads `period` of a recording, including its part in shared memory. `None` if the file is not a recording.
pub fn load(path: &Path, period: &Period) -> Option<io::Result<Trace>> {
    let file = open(path)?;
    Some(Header::read(&file).and_then(|header| {
        let live = Live::of(&header);
        let life = Life::of(&file, Some(&header), &Machine::own());
        read(&file, header, live.as_ref(), life, period)
    }))
}

/// What a recording says of itself. `None` if the file is not one, or does not name its program.
pub fn label(path: &Path) -> Option<Label> {
    let file = open(path)?;
    let header = Header::read(&file).ok().filter(|header| !header.program.name.is_empty())?;
    let live = Live::of(&header);
    let (status, _) = latest_status(&file, live.as_ref()).ok()?;
    let fate = match status.progress {
        Progress::Finished => Fate::Finished,
        Progress::Recording if Life::of(&file, Some(&header), &Machine::own()) == Life::Running => Fate::Running,
        _ => Fate::Unfinished,
    };
    let recording = Recording { started: header.started, until: status.at, ..Recording::default() };
    let unix_time = |steady_ns: u64| {
        let unix_ns = header.started_unix_ns.saturating_add(steady_ns.saturating_sub(header.started.steady_ns));
        Time::from_ns(unix_ns.try_into().unwrap_or(i64::MAX))
    };
    let whole = TimeRange { start: unix_time(collect::origin_ns(&recording)), end: unix_time(status.at.steady_ns) };
    let held_since = status.losses.horizon.map_or(whole.start, unix_time).min(whole.end);
    Some(Label {
        held: TimeRange { start: held_since, end: whole.end },
        whole,
        origin: Origin::Recording(fate),
        process_id: header.process_id.into(),
        hostname: header.machine.hostname,
        program: header.program,
    })
}

/// The status, and the part in shared memory if that may have what the file lacks.
fn latest_status<'a>(storage: &dyn Storage, live: Option<&'a Live>) -> io::Result<(Status, Option<&'a Live>)> {
    let on_disk = Status::read(storage).ok_or_else(|| layout::damaged("its status is not intact"))?;
    let live = live.filter(|_| on_disk.progress == Progress::Recording);
    Ok((live.and_then(|live| Status::read(live.file().ok()?)).unwrap_or(on_disk), live))
}

/// Reads a recording from its bytes alone, without any part in shared memory.
pub fn load_bytes(bytes: &[u8], period: &Period) -> io::Result<Trace> {
    read(&bytes, Header::read(&bytes)?, None, Life::Ended, period)
}

fn read(storage: &dyn Storage, header: Header, live: Option<&Live>, life: Life, period: &Period) -> io::Result<Trace> {
    let (status, live) = latest_status(storage, live)?;
    let is_running = life == Life::Running && status.progress == Progress::Recording;
    // Only on the process's own machine does the steady clock mean the same.
    let now_ticks = (is_running && live.is_some()).then(|| {
        let ticks_since = steady_ns().saturating_sub(status.at.steady_ns) as f64 / header.nominal_ns_per_tick;
        status.at.ticks.saturating_add(ticks_since as u64)
    });

    let in_memory = live.map_or_else(Chunks::default, Live::chunks);
    let index = Index::read(storage)?;
    let mut sites = index.read_sites(storage);
    if let Some(live) = live {
        live.add_sites(&mut sites);
    }
    let sites = atomic(sites);
    let known_sites = KnownSites::of(&sites);
    let catalogue = Catalogue::new(&in_memory, storage, &index, header.nominal_ns_per_tick);
    let ending = catalogue.ending(&index.read_open_spans(storage), status.at, &known_sites);
    let last_tick = if status.progress == Progress::Finished { 0 } else { now_ticks.unwrap_or(ending.last_tick) };

    let mut recording = Recording {
        program: header.program.clone(),
        hostname: header.machine.hostname.clone(),
        process_id: header.process_id,
        started: header.started,
        started_unix_ns: header.started_unix_ns,
        until: extrapolate(&header, status.at, last_tick),
        is_snapshot: now_ticks.is_some(),
        has_task_wakers: header.has_task_wakers(),
        nominal_ns_per_tick: header.nominal_ns_per_tick,
        sites,
        chunks: Chunks::default(),
        open_spans: ending.open_spans,
        most_open_spans: usize::MAX,
        losses: status.losses.clone(),
    };
    let period = steady_period(&recording, period);
    let budget = Budget::of(memory::available(MOST_BYTES).min(MOST_BYTES));
    let selection = Selection { period: period.clone(), keep: Keep::Latest, most_bytes: budget.most_copied_bytes() };
    let damaged_events = catalogue.select(&mut recording, &selection, &known_sites);
    drop(in_memory);
    budget.fit(&mut recording, Keep::Latest);

    let dropped_because = match status.disk_error {
        _ if damaged_events > 0 => "as the file is damaged, or while recording".into(),
        0 => format!("at the recording's limit, or as the disk was too slow; see {}", header.limit_name),
        code => format!("as the recording could not be written: {}", io::Error::from_raw_os_error(code)),
    };
    let left_out_because = "as one reading takes only so much; read an earlier part with --until";
    let readings = readings::read(&index, storage, &period);
    let request = Request {
        period,
        counts_outside_period: false,
        is_isolated: false,
        system_name: &|_| None,
        starting_thread: None,
        dropped_because: &dropped_because,
        left_out_because,
    };
    let mut trace = collect::collect(&recording, &request, readings);
    let mut warnings = Vec::from_iter(process_warning(header.process_id, &status, is_running, live.is_some()));
    let missing_slots = status.slots.saturating_sub(layout::slots_in(storage.size()?));
    if index.damaged_entries > 0 || missing_slots > 0 {
        let blocks = counted(index.damaged_entries.max(missing_slots) as usize, "block");
        warnings.push(format!("the file is damaged or cut short, and lacks {blocks} of events"));
    }
    trace.warnings.splice(0..0, warnings);
    // Count the words read, and not the file's length, as a sparse file may be all holes.
    let words_read = recording.sites.len() + recording.chunks.words() + recording.open_spans.len();
    long_texts::limit_any(&mut trace, words_read * size_of::<u64>());
    Ok(trace)
}

fn process_warning(process: u32, status: &Status, is_running: bool, has_live_part: bool) -> Option<String> {
    let progress = status.progress;
    let state = match progress {
        Progress::Finished => return None,
        _ if is_running => format!("process {process} is still running"),
        _ => format!("process {process} did not finish"),
    };
    if status.has_private_chunks {
        return Some(format!("{state}; its last second or so may be missing, as /dev/shm had too little room"));
    }
    if progress == Progress::Recording && !has_live_part {
        return Some(format!("{state}; its last second or so is missing, as only the machine that it ran on had that"));
    }
    Some(state)
}

/// Extrapolates the steady time at `ticks`. Returns `last_known` if that is later.
fn extrapolate(header: &Header, last_known: Anchor, ticks: u64) -> Anchor {
    const SHORTEST_MEASURE_NS: u64 = 1_000_000;
    const MOST_RATE_ERROR: f64 = 0.02;
    let last_known = if last_known.steady_ns < header.started.steady_ns { header.started } else { last_known };
    let Some(further_ticks) = ticks.checked_sub(last_known.ticks) else { return last_known };
    let known_ns = last_known.steady_ns - header.started.steady_ns;
    let measured = known_ns as f64 / last_known.ticks.wrapping_sub(header.started.ticks) as f64;
    let is_measured =
        known_ns >= SHORTEST_MEASURE_NS && (measured / header.nominal_ns_per_tick - 1.0).abs() < MOST_RATE_ERROR;
    let ns_per_tick = if is_measured { measured } else { header.nominal_ns_per_tick };
    // Rounded up, so that the last event lies within the trace.
    let further_ns = (further_ticks as f64 * ns_per_tick).ceil() as u64;
    Anchor { ticks, steady_ns: last_known.steady_ns.saturating_add(further_ns) }
}

fn steady_period(recording: &Recording, period: &Period) -> RangeInclusive<u64> {
    let origin_ns = collect::origin_ns(recording);
    let length = Duration::from_nanos(recording.until.steady_ns.saturating_sub(origin_ns));
    let within = period.within(length);
    let steady_ns = |time: &Duration| origin_ns.saturating_add(time.as_nanos().try_into().unwrap_or(u64::MAX));
    let start_ns = if within.start().is_zero() { 0 } else { steady_ns(within.start()) };
    let end_ns = if *within.end() >= length { u64::MAX } else { steady_ns(within.end()) };
    start_ns..=end_ns
}
