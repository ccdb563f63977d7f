//! All that can be done with a trace. Beyond not panicking, what is written must read back.

use std::hint::black_box;
use std::time::Duration;

use traceme::Profile;
use traceme::export::{Export, Format, Report};
use traceme::group::{Events, Grouping, Root, Rule};
use traceme::stats::op_stats::OpStats;
use traceme::stats::{
    Analysis, CriticalPaths, Diff, HostAnalysis, HostSteps, HostSummary, OpQuery, OpTable, StepTable, Summary, Time,
};
use traceme::xspace::Message;

#[derive(Clone, Copy)]
struct Host<'a> {
    name: &'static str,
    profile: &'a Profile,
}

/// With no second host, the first stands in for it, grouped in another way.
pub fn profiles(mut first: Profile, second: Option<Profile>) {
    write_and_read(&first);
    OpStats::of(&first);
    first.group();
    let mut regrouped = write_and_read(&first);
    regrouped.regroup(&other_grouping());
    let mut second = second.unwrap_or(regrouped);
    second.group();

    let hosts = [Host { name: "first", profile: &first }, Host { name: "second", profile: &second }];
    views(&first);
    views(&second);
    exports(&first);
    black_box(Report::of(&first).to_html());
    tables(hosts);
    critical_paths(&first);
    analysis(hosts);
    op_stats(hosts.map(|host| OpStats::of(host.profile)));
}

fn other_grouping() -> Grouping {
    let mut grouping = Grouping::default();
    grouping.roots.splice(..0, [Root::AsyncExecutor, Root::LoopIterations, "a".into()]);
    grouping.rules.extend([Rule::new("a", Events::Any, ["id"]), Rule::new(Events::Any, "train", ["value"])]);
    grouping
}

fn write_and_read(profile: &Profile) -> Profile {
    let mut bytes = Vec::new();
    profile.write_to(&mut bytes).unwrap();
    let again = Profile::from_bytes(&bytes).unwrap();
    assert_eq!(again.events().len(), profile.events().len());
    again
}

fn views(profile: &Profile) {
    black_box((profile.to_xspace(), profile.start_time(), profile.dropped(), profile.overwritten()));
    for event in profile.events() {
        black_box((event.thread(), event.plane(), event.end_ps(), event.duration(), event.args().count()));
        black_box((event.parent(), event.step(), event.queue_wait(), event.arg("group_id"), event.arg("tf_op")));
    }
    for step in profile.steps() {
        assert!(step.events().any(|event| event == step.root()));
        black_box((step.name(), step.duration(), step.is_partial(), step.parents().count(), step.children().count()));
    }
}

fn exports(profile: &Profile) {
    let mut json = Vec::new();
    Export::default().write(profile, Format::Chrome, &mut json).unwrap();
    serde_json::from_slice::<&serde_json::value::RawValue>(&json).unwrap();
    Export::default().write(profile, Format::Perfetto, std::io::sink()).unwrap();
    let narrow = Export::default().step(1).since(Duration::from_micros(20)).min_duration(Duration::from_nanos(1));
    // The trace may have no such step.
    if let Ok(exported) = narrow.write(profile, Format::Perfetto, std::io::sink()) {
        black_box(exported.left_out.total());
    }
}

fn tables(hosts: [Host; 2]) {
    let [first, second] = hosts;
    let mut ops = OpTable::of(first.profile, &OpQuery::default());
    ops.merge(OpTable::of(second.profile, &OpQuery::default().split_by("value")));
    ops.merge(OpTable::of(first.profile, &OpQuery::default().split_by("category").split_by("source").roll_up()));
    ops.merge(OpTable::of_framework_ops(first.profile, &OpQuery::default().step(1).thread("a")));
    ops.merge(OpTable::of_framework_ops(second.profile, &OpQuery::default()));
    let host_steps = hosts.map(|host| HostSteps::of(host.name, host.profile));
    let steps = StepTable::new(host_steps.into());
    let host_summaries = hosts.map(|host| HostSummary::of(host.name, host.profile));
    let summary = Summary::new(host_summaries.into(), &steps, &ops);
    black_box((format!("{ops:60}{steps}{summary}"), steps.notes()));
    serde_json::to_vec(&(ops.rows(), &steps.shared, &summary)).unwrap();
}

fn critical_paths(profile: &Profile) {
    let paths = CriticalPaths::of(profile);
    for path in paths.steps() {
        let whole: Time = path.segments().map(|segment| segment.duration).sum();
        assert_eq!(whole, path.step().duration().into(), "segments tile their step");
    }
    black_box(paths.steps().next().map(|path| path.to_string()));
}

fn analyse(hosts: &[Host]) -> Analysis {
    Analysis::new(hosts.iter().map(|host| HostAnalysis::of(host.name, host.profile)).collect())
}

fn analysis(hosts: [Host; 2]) {
    let one = analyse(&hosts[..1]);
    let both = analyse(&hosts);
    let diff = Diff::new(&one, &both);
    black_box((format!("{both}{diff}"), one.findings(), both.notes()));
    black_box(diff.gated().any(|change| change.grew_by_more_than(5.0)));
    let runs = [one.clone(), both.clone()];
    black_box(Diff::of_runs(&runs, &runs[1..], Some(5.0)).to_string());
    black_box(Diff::of_runs(&runs[..1], &runs[1..], Some(5.0)).to_string());
    serde_json::to_vec(&(&diff, both.ops(), both.slow_steps(), both.straggler())).unwrap();
}

pub fn op_stats(hosts: [OpStats; 2]) {
    let combined: OpStats = hosts.iter().cloned().collect();
    let decoded = OpStats::decode(&combined.encode_to_vec()[..]).unwrap();
    let mut again: OpStats = [decoded].into_iter().chain(hosts).collect();
    again.keep_first_steps(1);
    black_box(again.unshared_steps().count());
}
