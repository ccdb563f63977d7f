//! Memory, `/dev/shm` and disks are shared with other processes, and a capture's buffers among its threads.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Barrier, mpsc};
use std::{fs, thread};

use traceme::{Dumps, HostTracer, Options, Profile, trace_instant};

use super::support::*;
use super::unix;

cases! {
    a_thousand_quiet_threads_take_under_16_mib: has_a_thousand_threads needs Linux,
    a_crash_keeps_the_events_of_a_thousand_quiet_threads: has_a_thousand_threads needs Linux,
    idle_threads_do_not_cut_a_ring_short: has_idle_threads_and_a_ring,
    a_ring_of_many_slow_threads_keeps_each_ones_latest_and_counts_the_rest: has_slow_threads,
    a_dump_of_a_ring_that_is_going_round_is_as_full_as_at_rest: dumps_a_busy_ring,
    processes_leave_half_of_shared_memory_together: records_without_end needs Namespaces,
    processes_leave_half_of_a_disk_together: records_without_end needs Namespaces,
    workers_in_one_cgroup_all_live_and_leave_half: works_on_800_threads needs Cgroup,
    no_advice_stays_on_the_allocators_memory: analyses_a_large_trace needs Linux,
    a_program_that_locks_its_memory_takes_only_what_it_records: locks_its_memory,
}

const MIB: usize = 1 << 20;

/// Runs `then` while so many threads, which have each done `work`, are idle.
fn beside_idle_threads<T>(count: usize, work: impl Fn() + Sync, then: impl FnOnce() -> T) -> T {
    let (have_worked, may_end) = (Barrier::new(count + 1), Barrier::new(count + 1));
    thread::scope(|scope| {
        for _ in 0..count {
            let idle = || {
                work();
                have_worked.wait();
                may_end.wait();
            };
            thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, idle).unwrap();
        }
        have_worked.wait();
        let result = then();
        may_end.wait();
        result
    })
}

/// The resident bytes of the mappings that have this flag.
fn resident_with(flag: &str, is_wanted: impl Fn(&str) -> bool) -> usize {
    let (mut total, mut resident, mut title) = (0, 0, String::new());
    for line in fs::read_to_string("/proc/self/smaps").unwrap().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Rss:", kib, _] => resident = kib.parse::<usize>().unwrap() << 10,
            ["VmFlags:", ref flags @ ..] if flags.contains(&flag) && is_wanted(&title) => total += resident,
            [first, ..] if !first.ends_with(':') => title = line.into(),
            _ => {}
        }
    }
    total
}

/// Only buffers are left out of core dumps.
fn buffer_bytes() -> usize {
    resident_with("dd", |_| true)
}

fn options(role: &str) -> Options {
    if role.contains("persisted") { Options::default().persist(role) } else { Options::default() }
}

fn has_a_thousand_threads(role: &str) {
    let tracer = HostTracer::start(options(role)).unwrap();
    let bytes = beside_idle_threads(
        1000,
        || record("quiet", 10),
        || if role.contains("crash") { unix::die() } else { buffer_bytes() },
    );
    println!("{} {}", count(&[tracer.stop()], "quiet"), bytes / MIB);
}

fn numbers_in(printed: &str) -> Vec<usize> {
    printed.split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

fn a_thousand_quiet_threads_take_under_16_mib(scene: &Scene) {
    for role in ["in memory", "persisted"] {
        let printed = scene.run(role, &[]);
        assert!(matches!(numbers_in(&printed)[..], [10_000, 1..16]), "{role}: {printed}");
    }
    let file = &entries(&scene.runs("persisted")[0])[0];
    assert!(fs::metadata(file).unwrap().len() < 16 * MIB as u64);
    assert_eq!(count(&scene.load("persisted"), "quiet"), 10_000);
}

fn a_crash_keeps_the_events_of_a_thousand_quiet_threads(scene: &Scene) {
    scene.start("persisted crash", &[]).wait();
    assert_eq!(count(&scene.load("persisted crash"), "quiet"), 10_000);
    // The next start moves them into the file.
    scene.run("persisted", &[]);
    let file = fs::read(&entries(&scene.runs("persisted crash")[0])[0]).unwrap();
    let is_whole = |file: &[u8]| count(&[Profile::from_bytes(file).unwrap()], "quiet") == 10_000;
    // Another test's start may be doing it just now.
    assert!(
        is_whole(&file) || eventually(|| is_whole(&fs::read(&entries(&scene.runs("persisted crash")[0])[0]).unwrap()))
    );
}

/// Each takes half a KiB, so that a debug build goes round a ring quickly.
fn record_large(count: usize) {
    for _ in 0..count {
        trace_instant!("large", padding = [0_u8; 480]);
    }
}

fn has_idle_threads_and_a_ring(role: &str) {
    const RING_BYTES: usize = 64 * MIB;
    let tracer = HostTracer::start(options(role).keep_latest(true).memory_limit(RING_BYTES)).unwrap();
    let go_round = || {
        for _ in 0..2 * RING_BYTES / MIB {
            record_large(MIB / 512);
            // The drainer must keep up.
            thread::sleep(DEADLINE / 25);
        }
        [tracer.stop()]
    };
    let traces = beside_idle_threads(1100, || record("quiet", 10), go_round);
    println!("{} {}", count(&traces, "quiet"), count(&traces, "large") * 512 / MIB);
}

fn idle_threads_do_not_cut_a_ring_short(scene: &Scene) {
    for role in ["in memory", "persisted"] {
        let printed = scene.run(role, &[]);
        assert!(matches!(numbers_in(&printed)[..], [11_000, mib] if mib >= 48), "{role}: {printed}");
    }
}

fn has_slow_threads(role: &str) {
    const THREADS: usize = 100;
    const ROUNDS: usize = 40;
    const EACH_ROUND: usize = 50;
    let tracer = HostTracer::start(options(role).keep_latest(true).memory_limit(2 * MIB)).unwrap();
    let in_step = Barrier::new(THREADS);
    let work = || {
        for round in 0..ROUNDS {
            for n in round * EACH_ROUND..(round + 1) * EACH_ROUND {
                trace_instant!("slow", n);
            }
            in_step.wait();
            thread::sleep(DEADLINE / 5);
        }
    };
    let profile = beside_idle_threads(THREADS, work, || tracer.stop());
    let lost = profile.dropped() + profile.overwritten();
    assert_eq!(profile.events().len() + lost as usize, THREADS * ROUNDS * EACH_ROUND, "{profile:?}");
    let is_last = |event: &traceme::Event| event.arg("n").unwrap().as_i64() == Some((ROUNDS * EACH_ROUND - 1) as i64);
    println!("{} {} {}", profile.events().filter(is_last).count(), profile.dropped(), profile.events().len());
}

fn a_ring_of_many_slow_threads_keeps_each_ones_latest_and_counts_the_rest(scene: &Scene) {
    // There are three times as many threads as blocks. The ring has room for 65,000 of their events.
    let printed = scene.run("in memory", &[]);
    assert!(matches!(numbers_in(&printed)[..], [100, 0, kept] if kept >= 30_000), "{printed}");
    let printed = scene.run("persisted", &[]);
    assert!(matches!(numbers_in(&printed)[..], [_, _, kept] if kept >= 30_000), "{printed}");
}

fn dumps_a_busy_ring(role: &str) {
    const RING_BYTES: usize = 16 * MIB;
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let tracer = HostTracer::start(options(role).keep_latest(true).memory_limit(RING_BYTES)).unwrap();
    let dumps = Dumps::new("dumps").unwrap().keep(1);
    let sizes =
        || [tracer.snapshot().events().len(), Profile::load(dumps.save().unwrap().unwrap()).unwrap().events().len()];
    let (went_round, laps) = mpsc::channel();
    let writers: Vec<_> = (0..3)
        .map(|_| {
            let went_round = went_round.clone();
            thread::spawn(move || {
                while !IS_OVER.load(Relaxed) {
                    record_large(RING_BYTES / 512);
                    went_round.send(()).unwrap();
                }
            })
        })
        .collect();
    let mut busy = Vec::new();
    for _ in 0..3 {
        // Two whole laps, so that the ring has filled since the last copy held it.
        laps.try_iter().count();
        laps.iter().take(5).count();
        busy.push(tracer.snapshot().events().len());
        laps.try_iter().count();
        laps.iter().take(5).count();
        busy.push(Profile::load(dumps.save().unwrap().unwrap()).unwrap().events().len());
    }
    IS_OVER.store(true, Relaxed);
    for writer in writers {
        writer.join().unwrap();
    }
    record_large(2 * RING_BYTES / 512);
    let at_rest = sizes();
    for (kind, at_rest) in at_rest.into_iter().enumerate() {
        // A thread that loses its core just as it begins a copy is lapped, so the median of the three counts.
        let mut sizes: Vec<_> = busy.iter().skip(kind).step_by(2).collect();
        sizes.sort_unstable();
        assert!(2 * sizes[1] >= at_rest && at_rest > RING_BYTES / 512 / 4, "{sizes:?} of {at_rest}");
    }
}

fn a_dump_of_a_ring_that_is_going_round_is_as_full_as_at_rest(scene: &Scene) {
    scene.run("in memory", &[]);
    scene.run("persisted", &[]);
}

fn records_without_end(role: &str) {
    let directory = format!("disk/{}", std::process::id());
    let _tracer =
        HostTracer::start(Options::default().keep_latest(true).memory_limit(64 * MIB).persist(directory)).unwrap();
    let (threads, each) = if role == "threads" { (300, 128) } else { (1, 24 * MIB / 512) };
    beside_idle_threads(
        threads,
        || record_large(each),
        || {
            // Until the drainer has saved what it can.
            thread::sleep(30 * DEADLINE);
            fs::write(format!("done/{}", std::process::id()), "").unwrap();
            hang()
        },
    )
}

/// Returns the percentage of `place` that so many processes use together.
fn percent_used(scene: &Scene, role: &str, processes: usize, disk: &str, place: &str) -> usize {
    let script = format!(
        "mkdir disk done; mount -t tmpfs -o size={disk} none disk; for process in $(seq {processes}); do \"$@\" & done
        until test $(ls done | wc -l) = {processes}; do sleep 0.1; done; df --output=pcent {place} | tr -dc 0-9"
    );
    scene.script_on_own_machine("64m", &script, role, &[]).finish().parse().unwrap()
}

fn processes_leave_half_of_shared_memory_together(scene: &Scene) {
    let used = percent_used(scene, "threads", 4, "2g", "/dev/shm");
    assert!((10..=50).contains(&used), "{used}%");
}

fn processes_leave_half_of_a_disk_together(scene: &Scene) {
    let used = percent_used(scene, "alone", 16, "100m", "disk");
    assert!((20..=50).contains(&used), "{used}%");
}

fn works_on_800_threads(role: &str) {
    let tracer = (role != "untraced").then(|| HostTracer::start(Options::default()).unwrap());
    let each = if role == "busy" { 200 } else { 1 };
    let stop_with_the_others = || {
        fs::write(format!("done/{}", std::process::id()), "").unwrap();
        assert!(eventually(|| entries("done".as_ref()).len() == 8));
        tracer.map(HostTracer::stop)
    };
    if let Some(profile) = beside_idle_threads(800, || record_large(each), stop_with_the_others) {
        assert_eq!(profile.events().len() + profile.dropped() as usize, 800 * each);
        assert!(role == "busy" || profile.dropped() == 0, "{profile:?}");
    }
}

/// A memory cgroup below this process's own, which is removed when it is dropped.
struct Cgroup {
    directory: PathBuf,
    peak_file: &'static str,
}

impl Cgroup {
    fn with_limit(bytes: usize) -> Self {
        let own = fs::read_to_string("/proc/self/cgroup").unwrap();
        let (parent, limit_file, peak_file) = match own.lines().find_map(|line| line.split_once(":memory:")) {
            Some((_, path)) => (format!("memory{path}"), "memory.limit_in_bytes", "memory.max_usage_in_bytes"),
            None => (format!(".{}", own.trim().trim_start_matches("0::")), "memory.max", "memory.peak"),
        };
        let directory = Path::new("/sys/fs/cgroup").join(parent).join(format!("traceme-test-{}", std::process::id()));
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join(limit_file), bytes.to_string()).unwrap();
        Self { directory, peak_file }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        eventually(|| fs::remove_dir(&self.directory).is_ok());
    }
}

fn workers_in_one_cgroup_all_live_and_leave_half(scene: &Scene) {
    const LIMIT: usize = 512 * MIB;
    let [untraced, quiet, busy] = ["untraced", "quiet", "busy"].map(|role| {
        let cgroup = Cgroup::with_limit(LIMIT);
        let script = format!(
            "rm -rf done; mkdir done; echo $$ >{}/cgroup.procs
            for worker in $(seq 8); do \"$@\" & workers=\"$workers $!\"; done; for worker in $workers; do wait $worker; done",
            cgroup.directory.display()
        );
        scene.script(&script, role, &[]).finish();
        numbers_in(&fs::read_to_string(cgroup.directory.join(cgroup.peak_file)).unwrap())[0]
    });
    println!("peaks in MiB: {:?}", [untraced, quiet, busy].map(|bytes| bytes / MIB));
    assert!(quiet - untraced <= (LIMIT - untraced) / 2);
    // These fill their buffers while the threads are still being started, when all of the limit is free.
    assert!(busy - untraced <= LIMIT / 2);
}

fn analyses_a_large_trace(_: &str) {
    // SAFETY: it only changes a setting, by which all of the allocator's memory is in its one heap.
    unsafe { libc::mallopt(libc::M_MMAP_MAX, 0) };
    let tracer = HostTracer::start(Options::default()).unwrap();
    record("work", 300_000);
    let profile = tracer.stop();
    let in_arrays = resident_with("hg", |_| true) - buffer_bytes().min(resident_with("hg", |_| true));
    drop(profile.summary());
    println!("{} {}", in_arrays / MIB, resident_with("hg", |title| title.ends_with("[heap]")));
}

fn no_advice_stays_on_the_allocators_memory(scene: &Scene) {
    let printed = scene.run("", &[]);
    let has_huge_pages = Path::new("/sys/kernel/mm/transparent_hugepage").exists();
    assert!(matches!(numbers_in(&printed)[..], [in_arrays, 0] if in_arrays > 0 || !has_huge_pages), "{printed}");
}

fn locks_its_memory(_: &str) {
    println!("locked: {}", unix::lock_future_memory());
    let _tracer = HostTracer::start(Options::default().persist("logs")).unwrap();
    record("work", 10);
    println!("{}", resident_with("sh", |_| true) / MIB);
}

fn a_program_that_locks_its_memory_takes_only_what_it_records(scene: &Scene) {
    let printed = scene.run("", &[]);
    assert!(matches!(numbers_in(&printed)[..], [0..8]), "{printed}");
}
