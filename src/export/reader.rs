//! Loads the traces of an export one at a time.

use super::handover::Handover;
use super::narrow::Export;
use super::selection::Selection;
use crate::Result;
use crate::stats::hosts::period_check::PeriodCheck;
use crate::stats::{Host, Hosts};
use crate::trace::files::unpacked::look_ahead;

pub struct HostReader<'a> {
    export: &'a Export,
    timeline_start_ns: Option<i64>,
    period_check: PeriodCheck,
    /// `None` before the first trace. It is enough that one has the step.
    step_check: Option<Result<()>>,
    handover: Handover,
    next_id: i64,
}

impl<'a> HostReader<'a> {
    /// Each trace's times count from its own start.
    pub fn new(export: &'a Export) -> Self {
        Self {
            export,
            timeline_start_ns: None,
            period_check: PeriodCheck::default(),
            step_check: None,
            handover: Handover::default(),
            next_id: 0,
        }
    }

    /// Times count from the start of the earliest host.
    pub fn on_one_timeline(export: &'a Export, hosts: &Hosts) -> Result<Self> {
        let timeline_start_ns = if hosts.list().len() > 1 { earliest_unix_ns(hosts)? } else { None };
        Ok(Self { timeline_start_ns, ..Self::new(export) })
    }

    /// Loads a trace and gives it to `write`. The traces must come in the order of [`Hosts::by_process`].
    pub fn read(&mut self, host: &Host, write: impl FnOnce(Selection) -> Result<()>) -> Result<()> {
        // The sieve makes the cut, and counts what each option leaves out.
        let mut profile = host.load_uncut()?;
        self.period_check.add(host.delay, &profile);
        self.export.check_time(&profile)?;
        profile.group();
        self.handover.settle_seams(&mut profile.trace);
        if self.step_check.as_ref().is_none_or(Result::is_err) {
            self.step_check = Some(self.export.check_step(&profile));
        }
        let shift_ns = match (profile.trace.origin_ns, self.timeline_start_ns) {
            (Some(origin_ns), Some(start_ns)) => origin_ns.saturating_sub(start_ns),
            _ => profile.trace.extent().lead_ns,
        };
        let mut selection = Selection::new(self.export, &host.process_name, &profile, shift_ns);
        selection.summary.host.clone_from(&host.name);
        selection.first_id = self.next_id;
        selection.sieve.repeated = self.handover.repeated_in(&profile.trace);
        self.next_id += profile.trace.events.len() as i64;
        self.handover.pass_on(&selection);
        write(selection)
    }

    /// Fails if no trace had the period, or the step, that was asked for.
    pub fn finish(self) -> Result<()> {
        self.period_check.finish()?;
        self.step_check.unwrap_or(Ok(()))
    }
}

/// Unix times would spare this pass, but JSON's numbers hold them only to a quarter of a microsecond.
fn earliest_unix_ns(hosts: &Hosts) -> Result<Option<i64>> {
    Ok(look_ahead(|| hosts.times())?.iter().filter_map(|time| time.start_unix_ns).min())
}
