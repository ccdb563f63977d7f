//! Recording a whole run when an environment variable asks for it.

use std::sync::Arc;

use super::environment::Settings;
use super::hooks;
use super::output::Output;
use super::source::Source;
use super::tracer::HostTracer;
use crate::base::parallel;
use crate::host::{self, Background, Lock, Sandbox, Service};
use crate::record::persist::Persisted;
use crate::{Profile, Result};

/// Records from now until the guard is dropped, if the environment variable `TRACEME` names an output.
///
/// ```
/// fn main() -> traceme::Result<()> {
///     let _trace = traceme::trace_from_env()?;
///     // ...
///     Ok(())
/// }
/// ```
///
/// | Variable | Value |
/// |---|---|
/// | `TRACEME` | A log directory, or a file that ends in `.pb`; with the feature `export`, also `.json` or `.pftrace`. Unset, empty, `0`, `off`, `no` or `false`, nothing is recorded. End a new directory's name with `/` if it has a dot. A URL, or a `~` that no shell has expanded, is refused. |
/// | `TRACEME_NAME` | As [`Options::name`](crate::Options::name). |
/// | `TRACEME_LEVEL` | As [`Options::level`](crate::Options::level). |
/// | `TRACEME_FILTER` | As [`Options::filter`](crate::Options::filter), such as `app::io=3,hyper=0`. |
/// | `TRACEME_MEMORY_LIMIT` | As [`Options::memory_limit`](crate::Options::memory_limit), such as `256MiB`. |
/// | `TRACEME_DISK_LIMIT` | As [`Options::disk_limit`](crate::Options::disk_limit), such as `10GiB`. |
/// | `TRACEME_KEEP_LATEST` | `1` for [`Options::keep_latest`](crate::Options::keep_latest). |
/// | `TRACEME_THREAD_STATES` | `0` to turn [`Options::thread_states`](crate::Options::thread_states) off. |
/// | `TRACEME_STACKS` | `0`, `1` or `signals`, for the three settings of [`Stacks`](crate::Stacks). |
/// | `TRACEME_PERSIST` | `0` to record in memory alone. With `TRACEME_THREAD_STATES=0` too, no thread is started. |
///
/// Meanwhile the recording is [persisted](crate::Options::persist) beside the output, so the commands read the same
/// path while the program runs, and however it ends. The child of a `fork` that records has a trace of its own.
///
/// # Errors
///
/// If a value is bad or the output cannot be written: now, not after the run.
pub fn trace_from_env() -> Result<WholeRun> {
    let Some(Settings { output, mut options, persists }) = Settings::read()? else { return Ok(WholeRun(None)) };
    let output = Output::prepare(&output)?;
    options.is_whole_run = true;
    options.is_for_export = output.is_export();
    let is_single_threaded = !persists && !options.thread_states;
    let tracer = match output.destination().filter(|_| persists) {
        None => HostTracer::start(options)?,
        // A disk that is full now may have room by the end of the run.
        destination => HostTracer::start_with(options.clone(), destination).or_else(|error| {
            let tracer = HostTracer::start(options)?;
            host::report(&format!("traceme: recording in memory alone, so a crash will leave no trace: {error}\n"));
            Result::Ok(tracer)
        })?,
    };
    let run = Arc::new(Lock::new());
    *run.lock() = Some(Run { tracer, output, is_single_threaded });
    let ending = Ending { run, sandbox: Sandbox::now() };
    let job = ending.clone();
    Ok(WholeRun(Some((ending, hooks::in_background(move |_| Ok(job.clone()))?))))
}

/// The guard from [`trace_from_env`]. Dropping it saves the trace, and prints its path and warnings to standard error.
///
/// `std::process::exit` runs no destructors, so it leaves the recording in place of a finished trace. A run that has no
/// recording is saved then.
#[must_use = "the trace ends when this guard is dropped; write `let _trace = ...`"]
pub struct WholeRun(Option<(Ending, Background<Ending>)>);

/// Ends a run once: when its guard is dropped, or as the process exits.
#[derive(Clone)]
struct Ending {
    run: Arc<Lock<Option<Run>>>,
    sandbox: Sandbox,
}

struct Run {
    tracer: HostTracer,
    output: Output,
    is_single_threaded: bool,
}

impl Service for Ending {
    fn before_exit(&self) {
        let has_no_recording =
            |run: &mut Run| run.tracer.source_if_used().is_some_and(|source| source.persisted().is_none());
        let Some(run) = self.run.lock().take_if(has_no_recording) else { return };
        if self.sandbox.is_stricter_now() {
            host::report("traceme: the trace is not saved, as the process called `exit` in a sandbox\n");
            // Dropping it would be work for nothing.
            return std::mem::forget(run);
        }
        run.finish();
    }
}

impl Drop for WholeRun {
    fn drop(&mut self) {
        let Some((ending, job)) = self.0.take() else { return };
        drop(job);
        let run = ending.run.lock().take();
        if let Some(run) = run {
            run.finish();
        }
    }
}

impl Run {
    fn finish(self) {
        let Some(source) = self.tracer.source_if_used().cloned() else { return };
        let threads = if self.is_single_threaded { 1 } else { usize::MAX };
        let report = parallel::with_threads(threads, || save(self.tracer.stop(), &self.output, &source));
        host::report(&report);
    }
}

/// Saves the trace, and removes the recording unless it has more. Returns the message for the user.
fn save(mut profile: Profile, output: &Output, source: &Source) -> String {
    if profile.events().len() == 0 && profile.dropped() == 0 && !traceme_core::__runtime::IS_OFF {
        profile.trace.warnings.push(why_empty(source));
    }
    let mut report = String::new();
    for warning in profile.warnings() {
        report += &format!("traceme: {warning}\n");
    }
    let saved = output.save(&profile, source);
    report += &match &saved {
        Ok(path) => format!("traceme: the trace is in {}\n", path.display()),
        Err(error) => format!("traceme: {error}\n"),
    };
    let has_more = saved.is_err() || source.has_more_on_disk();
    match source.persisted() {
        Some(persisted) if has_more && persisted.path().exists() => {
            report += &format!("traceme: the whole recording is in {}\n", persisted.path().display());
        }
        persisted => persisted.into_iter().for_each(Persisted::remove_recording),
    }
    report
}

fn why_empty(source: &Source) -> String {
    let length = crate::base::time::Time::from(source.age());
    format!(
        "no event was recorded in the {length} until the guard from `trace_from_env` was dropped; if the program ran \
         for longer, write `let _trace = ...`, as `let _ = ...` drops it at once"
    )
}

impl std::fmt::Debug for WholeRun {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("WholeRun").field("is_recording", &self.0.is_some()).finish()
    }
}
