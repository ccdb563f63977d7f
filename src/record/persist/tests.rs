//! The reader on recordings that are built word by word, most of them to cost far more than their size.

use std::fs::File;
use std::rc::Rc;
use std::time::Duration;

use traceme_core::__runtime::{self as format, Anchor, Kind, Owner, Tag};

use super::disk::Disk;
use super::io::atomic;
use super::layout::{self, Contents, Header, SLOT_WORDS, Status};
use super::machine::Machine;
use super::stored::Index;
use super::summary::Summary;
use crate::host::KeptFile;
use crate::trace::model::{Period, Trace};

const SECOND: u64 = 1_000_000_000;
const SITE: u32 = 1;
/// The facts of a site at level 1, named for its function, with one key.
const SITE_FACTS: u64 = 0x01_01_01;
const IS_WHOLE: u64 = 1 << 63;
const OPEN: u64 = 1 << 63;

/// A test recording with one site, and a counter that ticks once a nanosecond. Its process died after 100 seconds.
struct Written {
    file: tempfile::NamedTempFile,
    disk: Disk,
    /// The owner of the next chunk.
    owner: Owner,
}

fn text(text: &str) -> Vec<u64> {
    [vec![text.len() as u64], layout::text_to_words(text.as_bytes(), text.len().div_ceil(8))].concat()
}

fn record(header: format::Header, words: &[u64]) -> Vec<u64> {
    [&[header.with_words(1 + words.len()).0], words].concat()
}

fn scope(start: u64, end: u64) -> Vec<u64> {
    record(format::Header::new(Kind::Scope, SITE), &[start, end])
}

impl Written {
    fn with_site(name: &str, function: &str, key: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        let header = Header {
            program: Default::default(),
            version: layout::VERSION,
            id: 0,
            process_id: 1,
            started: Anchor::default(),
            started_unix_ns: 0,
            nominal_ns_per_tick: 1.0,
            run_unix_ns: 0,
            machine: Machine { hostname: "host".into(), boot: 0 },
            limit_name: String::new(),
        };
        super::claim::write_start(file.as_file(), &header).unwrap();
        let mut disk = Disk::new(Rc::new(KeptFile::new(file.reopen().unwrap())), header, u64::MAX, false);
        let at = Anchor { ticks: 100 * SECOND, steady_ns: 100 * SECOND };
        disk.write_status(&Status { at, ..Status::default() }).unwrap();

        let fixed = vec![0, 0, SITE_FACTS, 0, 0, 0, 0, 0];
        let mut site = [fixed, text(name), text("module"), text("file"), text(function), vec![0], text(key)].concat();
        site[0] = IS_WHOLE | site.len() as u64;
        disk.write_sites(&[vec![0], site].concat()).unwrap();
        Self { file, disk, owner: Owner { thread: 1, segment: 0 } }
    }

    fn new() -> Self {
        Self::with_site("run", "app::run", "key")
    }

    fn add_chunk(&mut self, begun: u64, records: &[u64]) {
        let owner = self.owner.pack();
        self.owner.segment += 1;
        let lead = record(format::Header::new(Kind::Thread, 0), &[begun, owner, begun, 0, 0]);
        let words = [&lead, records].concat();
        let summary = Summary::of(&atomic(words.clone()), 1.0).unwrap();
        self.disk.write(Contents::Chunk(owner), &words, summary.times, summary.events).unwrap();
    }

    fn load(&self, period: &Period) -> Trace {
        super::load(self.file.path(), period).unwrap().unwrap()
    }
}

fn has_warning(trace: &Trace, part: &str) -> bool {
    trace.warnings.iter().any(|warning| warning.contains(part))
}

/// The first piece of a text, for the scope that started on this tick.
fn unfinished_value(start: u64, key_code: u32, key: &str) -> Vec<u64> {
    let header = format::Header::new(Kind::Late, key_code).with_tags(Tag::Str as u64);
    record(header, &[vec![start, 1 << 32], text(key), text("value")].concat())
}

#[test]
fn a_span_that_ended_before_the_period_is_not_open_in_it() {
    let mut written = Written::new();
    let span = format::Header::new(Kind::Span, SITE);
    let begun = |start| record(span.as_begun(), &[start, OPEN, 1, 0]);
    // The open scope keeps this chunk among the recent ones.
    written.add_chunk(0, &[scope(1, OPEN), begun(SECOND)].concat());
    written.add_chunk(2 * SECOND, &record(span, &[SECOND, 2 * SECOND, 1, 0]));
    written.disk.write_open_spans(&[], 99 * SECOND).unwrap();
    written.add_chunk(99 * SECOND, &begun(99 * SECOND + 1));

    let trace = written.load(&Period::default().last(Duration::from_secs(5)));
    assert!(has_warning(&trace, "2 scopes were still open"), "{:?}", trace.warnings);
}

#[test]
fn a_span_keeps_the_values_that_it_ended_with_on_another_thread() {
    let mut written = Written::new();
    let span = format::Header::new(Kind::Span, SITE);
    let value = |number| {
        let header = format::Header::new(Kind::Late, 0).with_tags(Tag::Uint as u64);
        record(header, &[vec![1, 2 << 32], text("key"), vec![number]].concat())
    };
    written.add_chunk(2, &[record(span, &[1, 2, 2, 0]), value(10), value(20)].concat());
    written.owner = Owner { thread: 2, segment: 0 };
    written.add_chunk(0, &[record(span.as_begun(), &[1, OPEN, 2, 0]), value(10)].concat());

    let trace = written.load(&Period::default());
    let stats = &trace.stats[trace.events[0].stats()];
    assert_eq!(stats.iter().find(|stat| &trace.strings[stat.key] == "key").unwrap().bits, 20);
}

#[cfg(linux)]
#[test]
fn a_sparse_file_is_not_read_to_its_end() {
    let mut written = Written::new();
    written.add_chunk(0, &scope(1, 2));
    written.file.as_file().set_len(8 << 40).unwrap();
    let trace = written.load(&Period::default());
    assert_eq!(trace.events.len(), 1);
    assert!(has_warning(&trace, "damaged"), "{:?}", trace.warnings);
}

#[test]
fn holes_make_no_list_of_open_spans() {
    let mut written = Written::new();
    written.disk.write_open_spans(&[0; 2 * SLOT_WORDS], SECOND).unwrap();
    let file: &File = written.file.as_file();
    assert!(Index::read(file).unwrap().read_open_spans(file).words.is_empty());
}

#[test]
fn a_long_name_that_is_repeated_too_often_is_shortened() {
    let mut written = Written::with_site(&"n".repeat(1 << 20), "", "key");
    written.add_chunk(0, &scope(1, 2).repeat(2000));
    let trace = written.load(&Period::default());
    assert!(has_warning(&trace, "Shortened 1 long text"), "{:?}", trace.warnings);
}

#[test]
fn a_function_may_have_any_path() {
    const COUNT: usize = 200_000;
    let nested = format!("{}a{}::run", "<".repeat(COUNT), ">".repeat(COUNT));
    let long = format!("{}run", "a::".repeat(COUNT));
    for path in [nested, long] {
        let mut written = Written::with_site("run", &path, "key");
        written.add_chunk(0, &scope(1, 2));
        let trace = written.load(&Period::default());
        assert_eq!(&trace.strings[trace.types[0].name], "run");
    }
}

#[test]
fn an_event_may_have_any_number_of_unfinished_values() {
    let mut written = Written::new();
    written.add_chunk(0, &scope(1, 2));
    for chunk in 0..50 {
        let values = (0..1000).flat_map(|index| unfinished_value(1, 0, &format!("{chunk}.{index}")));
        written.add_chunk(3, &values.collect::<Vec<_>>());
    }
    let trace = written.load(&Period::default());
    assert!(trace.strings.len() < 60_000, "only those that wait are marked as cut");
    assert!(has_warning(&trace, "arguments were dropped or cut short"), "{:?}", trace.warnings);
}

#[test]
fn a_long_key_is_not_copied_for_each_value_that_was_cut() {
    const FIRST_KEY_OF_SITE: u32 = 256;
    let mut written = Written::with_site("run", "", &"k".repeat(1 << 20));
    written.add_chunk(0, &[scope(1, 2), unfinished_value(1, FIRST_KEY_OF_SITE, "")].concat());
    let trace = written.load(&Period::default());
    let mark = trace.stats[trace.events[0].stats()].last().unwrap().key;
    assert_eq!(trace.strings[mark], format!("{}.cut", "k".repeat(4096)));
}
