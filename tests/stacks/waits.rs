//! The stacks of threads that wait.

use std::hint::black_box;
use std::io::{self, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::sync::{Barrier, Condvar, Mutex, RwLock, mpsc};
use std::thread;
use std::time::Duration;

use traceme::{HostTracer, Options, trace_me};

use crate::stored::Samples;
use crate::support::{Program, ready};

const FOR_EVER: Duration = Duration::from_secs(3600);

/// Defines functions that never return, each with a part of a name that its stack must have.
macro_rules! waits {
    ($($name:ident in $inner:literal $body:block)*) => {
        $(#[inline(never)] fn $name() { $body; black_box(()); })*
        const WAITS: &[(&str, &str, fn())] = &[$((stringify!($name), $inner, $name)),*];
    };
}

waits! {
    on_mutex in "Mutex" {
        let mutex = Mutex::new(());
        let _held = (mutex.lock(), mutex.lock());
    }
    on_rwlock in "RwLock" {
        let lock = RwLock::new(());
        let _held = (lock.write(), lock.read());
    }
    on_condvar in "Condvar" {
        let _held = Condvar::new().wait_while(Mutex::new(()).lock().unwrap(), |()| true).is_ok();
    }
    on_barrier in "Barrier" {
        Barrier::new(2).wait();
    }
    on_receive in "mpmc" {
        let (_sender, receiver) = mpsc::channel::<()>();
        receiver.recv().unwrap();
    }
    on_send in "mpmc" {
        let (sender, _receiver) = mpsc::sync_channel(0);
        sender.send(()).unwrap();
    }
    on_join in "join" {
        thread::spawn(|| thread::sleep(FOR_EVER)).join().unwrap();
    }
    on_sleep in "sleep" {
        thread::sleep(FOR_EVER);
    }
    on_pipe_read in "read" {
        let (mut reader, _writer) = io::pipe().unwrap();
        reader.read_exact(&mut [0]).unwrap();
    }
    on_pipe_write in "write" {
        let (_reader, mut writer) = io::pipe().unwrap();
        writer.write_all(&vec![0; 4 << 20]).unwrap();
    }
    on_socket in "UnixStream" {
        let (mut near, _far) = UnixStream::pair().unwrap();
        near.read_exact(&mut [0]).unwrap();
    }
    on_accept in "accept" {
        TcpListener::bind("127.0.0.1:0").unwrap().accept().unwrap();
    }
    on_crossbeam in "crossbeam_channel" {
        let (_sender, receiver) = crossbeam_channel::unbounded::<()>();
        receiver.recv().unwrap();
    }
    on_parking_lot in "parking_lot::raw_mutex" {
        let mutex = parking_lot::Mutex::new(());
        let _held = (mutex.lock(), mutex.lock());
    }
    on_tokio in "tokio::runtime" {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(std::future::pending::<()>());
    }
    on_rayon in "rayon_core" {
        rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| thread::sleep(FOR_EVER));
    }
    under_a_large_frame in "sleep" {
        let large = black_box([0_u8; 200_000]);
        thread::sleep(FOR_EVER);
        black_box(&large);
    }
}

#[test]
fn each_kind_of_wait_has_a_whole_stack_that_names_the_function_and_the_kind() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        trace_me!("main");
        for (_, _, wait) in WAITS {
            thread::spawn(wait);
        }
        let names_within = |samples: &Samples, function: &str| {
            let longest = samples.blocked_in(function).into_iter().max_by_key(|sample| sample.still_ns)?;
            let names = samples.names(longest);
            assert!(!longest.is_cut, "{names:#?}");
            let inner = names.iter().take_while(|name| !name.ends_with(function));
            (longest.still_ns > 200_000_000).then(|| inner.copied().collect::<Vec<_>>().join(" "))
        };
        let samples = Samples::once(&tracer, |now| WAITS.iter().all(|wait| names_within(now, wait.0).is_some()));
        for (function, inner, _) in WAITS {
            let names = names_within(&samples, function).unwrap();
            assert!(names.contains(inner), "{function}: {names}");
        }
        let kinds = [("on_mutex", "Mutex"), ("on_receive", "mpmc"), ("on_join", "join"), ("on_condvar", "Condvar")];
        for (function, own) in kinds {
            let names = names_within(&samples, function).unwrap();
            assert!(kinds.iter().all(|(_, kind)| names.contains(kind) == (*kind == own)), "{function}: {names}");
        }
        ready();
    });
    program.start("", &[]);
}

#[inline(never)]
fn descend(depth: u32) {
    if depth == 0 {
        thread::sleep(FOR_EVER)
    } else {
        descend(depth - 1)
    }
    black_box(());
}

#[test]
fn a_deep_recursion_is_marked_as_cut() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        trace_me!("main");
        thread::spawn(|| descend(1000));
        let samples =
            Samples::once(&tracer, |samples| samples.has("sleep") && samples.time_in("descend").as_millis() > 200);
        let wait = samples.blocked_in("descend").into_iter().max_by_key(|sample| sample.still_ns).unwrap();
        assert!(wait.is_cut);
        assert_eq!(samples.stack(wait).count(), 256);
        ready();
    });
    program.start("", &[]);
}

extern "C" fn handle_signal(_signal: i32) {
    // A walk that ends just after the standard library's frame is not trusted, and loses those frames too.
    descend(3);
    black_box(());
}

#[test]
fn a_stack_is_marked_as_cut_at_a_signal_handler() {
    let program = Program::new(|_| {
        let tracer = HostTracer::start(Options::default()).unwrap();
        trace_me!("main");
        // SAFETY: the handler only sleeps, and the signal goes to the thread that raises it.
        thread::spawn(|| unsafe {
            libc::signal(libc::SIGUSR1, handle_signal as *const () as libc::sighandler_t);
            libc::raise(libc::SIGUSR1);
        });
        let samples = Samples::once(&tracer, |samples| samples.has("handle_signal"));
        let wait = samples.blocked_in("handle_signal")[0];
        assert!(wait.is_cut);
        assert_eq!(samples.names(wait).last(), Some(&"stacks::waits::handle_signal"));
        ready();
    });
    program.start("", &[]);
}
