//! Descriptors belong to the host.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::{panic, thread};

use rustix::process::Resource;
use traceme::{trace_from_env, trace_me, watch};

use super::support::*;
use super::unix::{self, Threads};

cases! {
    a_program_that_closes_all_descriptors_keeps_its_files_and_its_trace: closes_all,
    a_recording_that_is_opened_again_may_get_its_old_number: closes_all,
    a_recording_that_cannot_be_opened_again_has_its_loss_counted: closes_all,
    a_server_outlives_the_closing_of_all_descriptors: closes_all_under_a_server needs Linux,
    a_server_whose_sockets_are_closed_leaves_their_numbers_alone: closes_the_servers_sockets,
    no_feature_holds_a_descriptor_of_the_programs: closes_a_pipe needs Linux,
    a_panic_or_stall_with_no_descriptor_left_has_its_dump: runs_out needs Linux,
}

const HALF: usize = 50_000;

/// As Linux did before 5.9, and other systems do.
fn refuse_tables_of_descriptors() {
    unix::filter(&[libc::SYS_close_range], unix::answer(libc::ENOSYS), Threads::This);
}

fn create_own_files() -> Vec<File> {
    (0..12).map(|index| File::create(format!("own-{index}")).unwrap()).collect()
}

fn write_to(files: Vec<File>) {
    for mut file in files {
        file.write_all(b"own").unwrap();
    }
}

fn closes_all(role: &str) {
    if role.starts_with("old kernel") {
        refuse_tables_of_descriptors();
    }
    let trace = trace_from_env().unwrap();
    if role == "after a fork"
        && let Some(child) = unix::fork()
    {
        return assert!(unix::wait(child).success());
    }
    record("work", HALF);
    // Until the drainer has saved those, and is asleep.
    thread::sleep(6 * DEADLINE);
    if role == "old kernel, deleted" {
        fs::remove_file("run.pb.traceme").unwrap();
    }
    unix::close_all_above_standard_error();
    let files = if role == "old kernel, no files" { Vec::new() } else { create_own_files() };
    record("work", HALF);
    thread::sleep(24 * DEADLINE);
    drop(trace);
    write_to(files);
}

fn assert_files_are_untouched(scene: &Scene) {
    for index in 0..12 {
        assert_eq!(fs::read(scene.path(&format!("own-{index}"))).unwrap(), b"own");
    }
}

fn a_program_that_closes_all_descriptors_keeps_its_files_and_its_trace(scene: &Scene) {
    for role in ["alone", "after a fork", "old kernel"] {
        scene.run(role, &[("TRACEME", "logs")]);
        assert_files_are_untouched(scene);
        assert_eq!(count(&scene.load("logs"), "work"), 2 * HALF, "{role}");
    }
}

fn a_recording_that_is_opened_again_may_get_its_old_number(scene: &Scene) {
    // The reader of thread states would take the free numbers.
    scene.run("old kernel, no files", &[("TRACEME", "logs"), ("TRACEME_THREAD_STATES", "0")]);
    assert_eq!(count(&scene.load("logs"), "work"), 2 * HALF);
}

fn a_recording_that_cannot_be_opened_again_has_its_loss_counted(scene: &Scene) {
    let printed = scene.run("old kernel, deleted", &[("TRACEME", "run.pb")]);
    assert_files_are_untouched(scene);
    let saved = printed.lines().find_map(|line| line.strip_prefix("traceme: the trace is in ")).unwrap();
    let traces = load(saved.as_ref());
    assert_eq!(count(&traces, "work") + traces[0].dropped() as usize, 2 * HALF, "{printed}");
    assert!(count(&traces, "work") >= HALF && printed.contains("Bad file descriptor"), "{printed}");
}

fn closes_all_under_a_server(_: &str) {
    let server = traceme::serve("127.0.0.1:0").unwrap();
    unix::close_all_above_standard_error();
    let files = create_own_files();
    // An HTTP/2 server begins with its settings.
    TcpStream::connect(server.address()).unwrap().read_exact(&mut [0; 9]).unwrap();
    drop(server);
    write_to(files);
}

fn a_server_outlives_the_closing_of_all_descriptors(scene: &Scene) {
    scene.run("", &[]);
    assert_files_are_untouched(scene);
}

fn closes_the_servers_sockets(_: &str) {
    refuse_tables_of_descriptors();
    let server = traceme::serve("127.0.0.1:0").unwrap();
    let mut caller = TcpStream::connect(server.address()).unwrap();
    caller.read_exact(&mut [0; 9]).unwrap();
    std::mem::forget(caller);
    unix::close_all_above_standard_error();
    let files = create_own_files();
    // The server's threads see their connection end meanwhile.
    thread::sleep(2 * DEADLINE);
    drop(server);
    write_to(files);
}

fn a_server_whose_sockets_are_closed_leaves_their_numbers_alone(scene: &Scene) {
    scene.run("", &[]);
    assert_files_are_untouched(scene);
}

fn closes_a_pipe(_: &str) {
    let (mut reader, writer) = io::pipe().unwrap();
    let before = unix::descriptors();
    let _guards = start_features("all");
    record("work", 100_000);
    assert_eq!(unix::descriptors(), before);
    drop(writer);
    // It would wait for ever if a thread had a copy of the writer.
    assert_eq!(reader.read(&mut [0]).unwrap(), 0);
}

fn no_feature_holds_a_descriptor_of_the_programs(scene: &Scene) {
    scene.run("", &[]);
}

fn runs_out(feature: &str) {
    unix::set_limit(Resource::Nofile, 32);
    let _guards = start_features(feature);
    let _all: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
    trace_me!("open one more");
    if feature == "panics" {
        panic::catch_unwind(|| File::open("/dev/null").unwrap()).unwrap_err();
    } else {
        let _stuck = watch!("stuck");
        hang();
    }
}

fn a_panic_or_stall_with_no_descriptor_left_has_its_dump(scene: &Scene) {
    scene.run("panics", &[]);
    assert!(warnings(&scene.load("dumps")).contains("Too many open files"));
    scene.start("watchdog", &[]).wait_until_printed("_stall_dump", 1);
    assert_eq!(count(&scene.load("dumps"), "stuck"), 1);
}
