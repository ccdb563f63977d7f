//! `export` to Parquet. tests/interop/test_sql.py queries such files with DuckDB and Spark.

use std::fs::{self, File};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::json;
use traceme::xspace::Message;

use crate::Desk;
use crate::sites::with_sites;

fn open(desk: &Desk, name: &str) -> SerializedFileReader<File> {
    SerializedFileReader::new(File::open(desk.path(name)).unwrap()).unwrap()
}

fn text_of(field: &Field) -> String {
    match field {
        Field::Null => "-".into(),
        Field::Str(text) => text.clone(),
        Field::Double(number) => number.to_string(),
        Field::TimestampMicros(time) => time.to_string(),
        Field::MapInternal(map) => {
            let entries = map.entries().iter().map(|(key, value)| format!("{}={}", text_of(key), text_of(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}

/// Each row's values in these columns. Both are parted by spaces, and a null is `-`.
pub fn select(desk: &Desk, name: &str, columns: &str) -> Vec<String> {
    let mut rows = Vec::new();
    for row in open(desk, name) {
        let row = row.unwrap();
        let value = |wanted: &str| text_of(row.get_column_iter().find(|(column, _)| *column == wanted).unwrap().1);
        rows.push(columns.split(' ').map(value).collect::<Vec<_>>().join(" "));
    }
    rows
}

fn files_in(desk: &Desk, directory: &str) -> Vec<String> {
    let entries = fs::read_dir(desk.path(directory)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn each_event_is_a_row_with_its_parent_its_step_and_its_times() {
    let desk = Desk::new();
    desk.trace(
        "a.xplane.pb",
        "train[0,100]{_r=1,step_num=7} send[10,5]{P(0,1)} idle[200,0] / work[2000,90]{C(0,1),_unfinished=1}
         #/device:GPU:0 kernel[30,10] #'Task Environment'{profile_start_time=1800000000000000000}",
    );
    let said = desk.run("export a.xplane.pb -o t.parquet --json").json();
    assert_eq!([&said["hosts"], &said["steps"], &said["events"]], [1, 1, 5]);
    let expected = [
        "a train scope 0 - 0 train 7 7 100",
        "a send scope 1 0 0 train 7 7 -",
        "a idle instant 2 - - - - -",
        "a work scope 3 1 0 train 7 7 -",
        "a kernel scope 4 - - - - -",
    ];
    let columns = "host name kind id parent_id step_id step step_number step_duration_ns";
    assert_eq!(select(&desk, "t.parquet", columns), expected);
    let expected = [
        "- line 1 1800000000000000 1800000000000000000 0 100 95 false",
        "- line 1 1800000000000000 1800000000000000010 10 5 5 false",
        "- line 1 1800000000000000 1800000000000000200 200 0 0 false",
        "- line 2 1800000000000002 1800000000000002000 2000 90 90 true",
        "/device:GPU:0 line 1 1800000000000000 1800000000000000030 30 10 10 false",
    ];
    let columns = "device thread start_time start_unix_ns start_ns duration_ns self_ns unfinished";
    assert_eq!(select(&desk, "t.parquet", columns), expected);
}

#[test]
fn a_row_has_its_source_and_each_argument_once() {
    let events = "load@src/a.rs:7@1[0,1]{path=é,rows=3,rows=4,rate=0.5,id=18446744073709551615} bare[2,1]";
    let desk = Desk::new();
    desk.file("t.pb", with_sites(events, "1=4711").encode_to_vec()).run("export t.pb -o t.parquet --json").json();
    let expected = [
        "4711 app src/a.rs 7 - {path=é,rows=3,rate=0.5,id=18446744073709551615} \
         {rows=3,rate=0.5,id=18446744073709552000}",
        "4711 - - - - {} {}",
    ];
    assert_eq!(select(&desk, "t.parquet", "thread_id module file line start_time args numbers"), expected);
}

#[test]
fn a_directory_gets_a_file_for_each_host_and_no_id_repeats() {
    let desk = Desk::new();
    desk.trace("logs/_a.xplane.pb", "outer[0,9] inner[1,1]").trace("logs/a.xplane.pb", "outer[0,9] inner[1,1]");
    assert_eq!(desk.run("export logs -o tables/ --json").json()["hosts"], 2);
    assert_eq!(files_in(&desk, "tables"), ["a-2.parquet", "a.parquet"]);
    let by_file = ["tables/a.parquet", "tables/a-2.parquet"].map(|file| select(&desk, file, "host id parent_id"));
    assert_eq!(by_file, [["_a 0 -", "_a 1 0"], ["a 2 -", "a 3 2"]]);

    desk.run("export logs -o all.parquet --json").json();
    assert_eq!(select(&desk, "all.parquet", "host id parent_id"), by_file.concat());

    let again = desk.run("export logs/a.xplane.pb -o tables");
    assert!(again.err.contains("will also read 1 other Parquet file"), "{}", again.err);
}

#[test]
fn narrowing_leaves_rows_out_and_counts_them() {
    let desk = Desk::new();
    desk.trace("t.pb", "s[0,90]{_r=1,step_num=0} s[100,90]{_r=1,step_num=1} long[110,20] brief[140,1]");
    let said = desk.run("export t.pb -o t.parquet --step 1 --min-duration 2ns --json").json();
    assert_eq!(said["left_out"], json!({ "outside_steps": 1, "outside_time": 0, "too_short": 1 }));
    assert_eq!(select(&desk, "t.parquet", "name self_ns"), ["s 69", "long 20"]);

    desk.run("export t.pb -o none.parquet --min-duration 1s --json").json();
    assert_eq!(open(&desk, "none.parquet").metadata().file_metadata().num_rows(), 0);
}

#[test]
fn a_large_trace_is_written_in_several_row_groups() {
    let events: String = (0..130_000).map(|number| format!("op[{number}0,1] ")).collect();
    let desk = Desk::new();
    desk.trace("t.pb", &events).run("export t.pb -o t.parquet --json").json();
    let file = open(&desk, "t.parquet");
    let sizes: Vec<_> = file.metadata().row_groups().iter().map(|group| group.num_rows()).collect();
    assert_eq!(sizes, [122_880, 7120]);
    let last = file.get_row_group(1).unwrap().get_row_iter(None).unwrap().last().unwrap().unwrap();
    assert!(last.to_string().contains(" id: 129999,"), "{last}");
}

#[test]
fn small_traces_share_a_row_group() {
    let desk = Desk::new();
    desk.trace("a.xplane.pb", "first[0,1]").trace("b.xplane.pb", "second[0,1] third[2,1]");
    desk.run("export a.xplane.pb b.xplane.pb -o t.parquet --json").json();
    assert_eq!(open(&desk, "t.parquet").metadata().num_row_groups(), 1);
    assert_eq!(select(&desk, "t.parquet", "name"), ["first", "second", "third"]);
}

#[test]
fn a_bad_request_names_its_cause_and_replaces_no_file() {
    let desk = Desk::new();
    desk.trace("a.xplane.pb", "train[0,9]{_r=1,step_num=4}").file("cut.pb", b"\x0a\x7f").file("out/a.parquet", "old");
    desk.run("export a.xplane.pb -o t.csv").fails_with(&["t.csv", ".pftrace", ".parquet"]);
    desk.run("export a.xplane.pb cut.pb -o out").fails_with(&["cut.pb", "cut short"]);
    desk.run("export a.xplane.pb -o out --step 5").fails_with(&["no step \"5\""]);
    desk.run("export a.xplane.pb -o absent/t.parquet").fails_with(&["cannot write absent/t.parquet"]);
    assert_eq!(files_in(&desk, "out"), ["a.parquet"]);
    assert_eq!(fs::read(desk.path("out/a.parquet")).unwrap(), b"old");
}
