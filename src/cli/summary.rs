//! `summary`.

use crate::stats::{HostSteps, HostSummary, OpQuery, OpTable, Summary};
use parking_lot::Mutex;

use super::args::ViewArgs;
use super::failure::Outcome;
use super::input::Input;

pub fn run(args: &ViewArgs) -> Outcome {
    let all_ops = Mutex::new(OpTable::default());
    let by_host = Input::find(&args.paths, &args.period)?.map(|host, profile| {
        let ops = OpTable::of(&profile, &OpQuery::default());
        all_ops.lock().merge(ops);
        (HostSummary::of(&host.name, &profile), HostSteps::without_queue_waits(&host.name, &profile))
    })?;
    let (hosts, steps) = by_host.into_iter().unzip();
    let summary = Summary::of_hosts(hosts, steps, &all_ops.into_inner());
    args.print(&summary, &summary)
}
