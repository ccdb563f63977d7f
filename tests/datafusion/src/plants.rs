//! Runs in which one query is slow for a known cause.

use std::time::Duration;

use traceme::stats::{Analysis, Cause, Finding, HostAnalysis, Reason, ThreadState};
use traceme::{HostTracer, Options, Profile, trace_task};

use crate::query::Query;
use crate::tables::{PARTITIONS, Tables};

const QUERIES: usize = 9;

#[derive(Clone, Copy, Debug)]
pub enum Plant {
    SlowFunction,
    SlowSource,
    SlowBuildSide,
    Skew,
    CompetingQuery,
}

impl Plant {
    pub const ALL: [Self; 5] =
        [Self::SlowFunction, Self::SlowSource, Self::SlowBuildSide, Self::Skew, Self::CompetingQuery];

    fn tables(self, partition: usize) -> Tables {
        let mut tables = Tables::USUAL;
        match self {
            Self::SlowFunction => tables.sales[partition].work *= 6,
            Self::SlowSource => tables.sales[partition].latency = Duration::from_millis(10),
            Self::SlowBuildSide => tables.shops[partition].work = Duration::from_millis(60),
            Self::Skew => {
                let batches: usize = tables.sales.iter().map(|part| part.batches).sum();
                for (position, part) in tables.sales.iter_mut().enumerate() {
                    part.batches = if position == partition { batches } else { 0 };
                }
            }
            Self::CompetingQuery => {}
        }
        tables
    }

    /// The name and number of the node to blame. They are numbered from the leaves up, and the build side comes first.
    fn node(self, query: &Query) -> (&'static str, usize) {
        let (name, side) = match self {
            Self::SlowSource => ("StreamingTableExec", 1),
            Self::SlowBuildSide => ("FilterExec", 0),
            Self::SlowFunction | Self::Skew | Self::CompetingQuery => ("FilterExec", 1),
        };
        let operators = query.operators();
        let node = operators.iter().filter(|operator| operator.path.last().unwrap() == name).nth(side).unwrap().node;
        (name, node)
    }
}

/// The partition and the query that a run's plant is in vary with its number.
pub async fn run(plant: Plant, number: usize) -> Result<String, String> {
    let (partition, slow) = (number % PARTITIONS, 2 + number % (QUERIES - 2));
    let mut queries = Vec::new();
    for position in 0..QUERIES {
        queries.push(Query::plan(&if position == slow { plant.tables(partition) } else { Tables::USUAL }).await);
    }
    let mut heavy = Tables::USUAL;
    for part in &mut heavy.sales {
        part.work *= 3;
    }
    let mut competitor = matches!(plant, Plant::CompetingQuery).then_some(Query::plan(&heavy).await);

    let tracer = HostTracer::start(Options::default()).unwrap();
    for (position, query) in queries.iter().enumerate() {
        let other = competitor.take_if(|_| position == slow);
        let other =
            other.map(|other| tokio::spawn(trace_task!(step: 0, "report").wrap(async move { other.run().await })));
        trace_task!(step: position, "query").wrap(query.run()).await;
        if let Some(other) = other {
            other.await.unwrap();
        }
    }
    let profile = tracer.stop();
    if let Some(directory) = std::env::var_os("TRACEME_TEST_KEEP") {
        profile.save(std::path::Path::new(&directory).join(format!("{plant:?}-{number}.xplane.pb"))).unwrap();
    }
    let (name, node) = plant.node(&queries[slow]);
    let step = format!("query {slow}");

    let (cause, finding) = first_cause(profile.clone(), &["node"], &step)?;
    let other_step = cause.culprit.as_ref().and_then(|culprit| culprit.step.as_deref());
    let is_own_doing = cause.culprit.is_none() && cause.state != Some(ThreadState::Ready);
    let is_in_node = is_own_doing && cause.name == format!("{name} [node={node}]");
    let is_right = match plant {
        Plant::CompetingQuery => return if other_step == Some("report 0") { Ok(finding) } else { Err(finding) },
        Plant::Skew => {
            is_in_node && cause.reason == Reason::Skew && finding.contains(&format!("partition={partition}"))
        }
        _ => is_in_node && cause.reason == Reason::Longer,
    };
    if !is_right {
        return Err(finding);
    }
    let (cause, by_partition) = first_cause(profile, &["node", "partition"], &step)?;
    if cause.name == format!("{name} [node={node}, partition={partition}]") { Ok(finding) } else { Err(by_partition) }
}

/// The largest cause of the first finding, and that finding's text. It is an error if that is about another step.
fn first_cause(mut profile: Profile, keys: &[&str], slow_step: &str) -> Result<(Cause, String), String> {
    let analysis = Analysis::new(vec![HostAnalysis::of("test", profile.split_ops_by(keys))]);
    let findings = analysis.typed_findings();
    let Some(finding @ Finding::Cause { group, .. }) = findings.get(1) else { return Err(findings[0].to_string()) };
    match group.example.causes.first().filter(|_| group.example.step == slow_step) {
        Some(cause) => Ok((cause.clone(), finding.to_string())),
        None => Err(format!("{finding} The plant is in {slow_step}.")),
    }
}
