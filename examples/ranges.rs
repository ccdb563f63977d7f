//! Records a device's work from the times that it reports afterwards, and saves the trace to the path that is given.

use std::ops::Range;
use std::time::{Duration, Instant};

use traceme::{HostTracer, Link, Options, trace_me, trace_range, trace_step};

/// What a driver might say of one launch.
struct Report {
    link: Link,
    copy: Range<Instant>,
    kernel: Range<Instant>,
}

fn launch() -> Report {
    let link = Link::new();
    trace_me!(produces: link, "launch");
    let launched = Instant::now();
    std::thread::sleep(Duration::from_millis(2));
    let after = |us| launched + Duration::from_micros(us);
    Report { link, copy: after(100)..after(400), kernel: after(400)..after(1500) }
}

fn main() -> traceme::Result<()> {
    let path = std::env::args().nth(1).unwrap_or_else(|| "ranges.xplane.pb".into());
    let tracer = HostTracer::start(Options::default())?;
    let mut reports = Vec::new();
    for step in 0..3 {
        trace_step!("train", step);
        reports.push(launch());
    }
    // Any order will do.
    while let Some(Report { link, copy, kernel }) = reports.pop() {
        trace_range!(track: "gpu 0", consumes: link, copy.start..kernel.end, "device run");
        trace_range!(track: "gpu 0", kernel, "kernel");
        trace_range!(track: "gpu 0", copy, "copy", bytes = 4096);
    }
    tracer.stop().save(&path)?;
    println!("The trace is in {path}");
    Ok(())
}
