//! `summary`, `ops` and `steps`.

use parking_lot::Mutex;
use traceme::stats::{HostSteps, HostSummary, OpQuery, OpRows, OpTable, StepTable, Summary};

use crate::args::{Ops, Steps, View};
use crate::run::Run;
use crate::{Outcome, output};

pub fn summary(view: &View) -> Outcome {
    let ops = Mutex::new(OpTable::default());
    let hosts = Run::find(&view.paths)?.map_quietly(|host, profile| {
        let own = OpTable::of(&profile, &OpQuery::default());
        ops.lock().merge(own);
        (HostSummary::of(&host.name, &profile), HostSteps::of(&host.name, &profile))
    })?;
    let (hosts, steps) = hosts.into_iter().unzip();
    let summary = Summary::new(hosts, &StepTable::new(steps), &ops.into_inner());
    output::print(view.json, &summary, &summary)
}

pub fn ops(args: &Ops) -> Outcome {
    let mut query = OpQuery::default();
    query = args.step.iter().cloned().fold(query, OpQuery::step);
    query = args.thread.as_deref().into_iter().fold(query, OpQuery::thread);
    query = args.name.as_deref().into_iter().fold(query, OpQuery::name);
    query = args.split_by.as_deref().into_iter().fold(query, OpQuery::split_by);
    let all = Mutex::new(OpTable::default());
    Run::find(&args.view.paths)?.expecting(args.step.as_ref()).map(|_, profile| {
        let own =
            if args.framework { OpTable::of_framework_ops(&profile, &query) } else { OpTable::of(&profile, &query) };
        all.lock().merge(own);
    })?;
    let mut rows = all.into_inner().rows();
    if rows.is_empty() {
        output::note("No op matches.");
    } else if let Some(key) = args.split_by.as_ref().filter(|_| rows.iter().all(|row| row.split.is_none())) {
        output::note(&format!("warning: none of these ops has an argument \"{key}\" to split by"));
    }
    rows.truncate(args.top.unwrap_or(usize::MAX));
    output::print(args.view.json, &rows, &OpRows(&rows))
}

pub fn steps(args: &Steps) -> Outcome {
    let mut table =
        StepTable::new(Run::find(&args.view.paths)?.map(|host, profile| HostSteps::of(&host.name, &profile))?);
    if args.all {
        table.shared.append(&mut table.unshared);
        table.shared.sort_by_key(|row| row.hosts.iter().map(|step| step.start).min());
    }
    output::print(args.view.json, &table.shared, &table)?;
    output::notes(&table.notes());
    Ok(())
}
