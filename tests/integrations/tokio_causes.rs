//! Why a request was slow, on real Tokio runtimes. Channels fix the order, and each delay is a sleep that can only
//! run over.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{Mutex, mpsc, oneshot};
use traceme::stats::{Analysis, CriticalPaths, HostAnalysis, Relation, Segment, SegmentKind};
use traceme::{Link, Profile, trace, trace_instant, trace_me, trace_task};

use crate::row;
use crate::support::{isolated, named};

const DELAY: Duration = Duration::from_millis(60);
/// Leaves a margin for the clock's calibration.
const MOST_OF_DELAY_NS: i128 = 55_000_000;

/// Runs the program under a scope, on one thread and then on this many workers.
fn on_each_runtime<F: Future>(workers: usize, program: fn() -> F) -> [Profile; 2] {
    let current_thread = Builder::new_current_thread().enable_time().build();
    let multi_thread = Builder::new_multi_thread().worker_threads(workers).enable_time().build();
    [current_thread, multi_thread].map(|runtime| {
        let runtime: Runtime = runtime.unwrap();
        isolated(|| {
            trace_me!("main");
            runtime.block_on(program());
        })
    })
}

/// The nanoseconds of the step's path that are in such segments, and its table.
fn time_in(profile: &Profile, step: &str, is_wanted: impl Fn(&Segment) -> bool) -> (i128, String) {
    let paths = CriticalPaths::of(profile);
    let path = paths.steps().find(|path| path.step().name() == step).unwrap();
    let whole: i128 = path.segments().map(|segment| segment.duration.ns()).sum();
    assert_eq!(whole, path.step().duration().as_nanos() as i128);
    (path.segments().filter(is_wanted).map(|segment| segment.duration.ns()).sum(), path.to_string())
}

fn blames(segment: &Segment, relation: Relation, name: &str, step: &str) -> bool {
    let culprit = segment.culprit.as_ref();
    culprit.is_some_and(|culprit| (culprit.relation, culprit.name, culprit.step) == (relation, name, Some(step)))
}

/// Says so once the future has been polled and is pending.
async fn telling_when_pending<F: Future>(future: F, tell: mpsc::UnboundedSender<()>) -> F::Output {
    let mut future = std::pin::pin!(future);
    let mut tell = Some(tell);
    std::future::poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        if let Some(tell) = tell.take() {
            tell.send(()).unwrap();
        }
        poll
    })
    .await
}

#[test]
fn waiters_for_an_async_mutex_name_its_holder_and_that_s_step() {
    #[trace]
    async fn lock(mutex: Arc<Mutex<()>>) {
        drop(mutex.lock().await);
    }

    async fn program() {
        let mutex = Arc::new(Mutex::new(()));
        let guard = mutex.clone().lock_owned().await;
        let (tell, mut told) = mpsc::unbounded_channel();
        let mut tasks = Vec::new();
        for id in 0..5 {
            let request = trace_task!(step: id, "request").wrap(lock(mutex.clone()));
            tasks.push(tokio::spawn(telling_when_pending(request, tell.clone())));
            told.recv().await;
        }
        tasks.push(tokio::spawn(trace_task!(step: 2, "refresh").wrap(async {
            tokio::time::sleep(DELAY).await;
            drop(guard);
        })));
        for task in tasks {
            task.await.unwrap();
        }
    }

    for profile in on_each_runtime(2, program) {
        for id in 0..5 {
            let is_for_holder = |segment: &Segment| {
                blames(segment, Relation::WokenBy, "refresh", "refresh 2")
                    && segment.culprit.as_ref().unwrap().waiter == "lock"
            };
            let (time, table) = time_in(&profile, &format!("request {id}"), is_for_holder);
            assert!(time > MOST_OF_DELAY_NS, "{table}");
        }
        let (asleep, table) = time_in(&profile, "refresh 2", |segment| segment.kind == SegmentKind::Wait);
        assert!(asleep > MOST_OF_DELAY_NS && !table.contains("main in") && !table.contains("for main"), "{table}");
    }
}

#[test]
fn tasks_behind_a_blocking_poll_are_queued_and_a_finding_names_it() {
    #[trace]
    async fn resize(senders: Vec<oneshot::Sender<()>>) {
        for sender in senders {
            sender.send(()).unwrap();
        }
        std::thread::sleep(DELAY);
    }

    async fn program() {
        let (tell, mut told) = mpsc::unbounded_channel();
        let mut senders = Vec::new();
        let mut tasks = Vec::new();
        for id in 0..3 {
            let (sender, receiver) = oneshot::channel();
            let request = trace_task!(step: id, "request").wrap(async { receiver.await.unwrap() });
            senders.push(sender);
            tasks.push(tokio::spawn(telling_when_pending(request, tell.clone())));
            told.recv().await;
        }
        tasks.push(tokio::spawn(trace_task!(step: 9, "upload").wrap(resize(senders))));
        for task in tasks {
            task.await.unwrap();
        }
    }

    for profile in on_each_runtime(1, program) {
        for id in 0..3 {
            let is_held = |segment: &Segment| {
                let is_queued = segment.kind == SegmentKind::Queued;
                is_queued
                    && blames(segment, Relation::HeldBy, "resize", "upload 9")
                    && segment.held_by[0].name == "resize"
            };
            let (time, table) = time_in(&profile, &format!("request {id}"), is_held);
            assert!(time > MOST_OF_DELAY_NS, "{table}");
        }
        let findings = Analysis::new(vec![HostAnalysis::of("host", &profile)]).findings();
        let is_named = |finding: &String| {
            finding.starts_with("A poll of \"resize\" in step \"upload 9\"") && finding.contains("delayed 3 tasks")
        };
        assert!(findings.iter().any(is_named), "{findings:#?}");
    }
}

#[test]
fn one_batch_is_on_the_paths_of_all_its_requests_and_counted_once() {
    struct Query {
        link: Link,
        reply: oneshot::Sender<()>,
    }

    async fn batcher(mut queue: mpsc::UnboundedReceiver<Query>, mut told: mpsc::UnboundedReceiver<()>) {
        let mut queries = Vec::new();
        for _ in 0..3 {
            queries.extend(queue.recv().await);
            told.recv().await;
        }
        {
            trace_me!(consumes: queries.iter().map(|query| query.link), "batch");
            std::thread::sleep(DELAY);
        }
        for query in queries {
            query.reply.send(()).unwrap();
        }
    }

    async fn program<const IS_TRACED: bool>() {
        let (queries, queue) = mpsc::unbounded_channel();
        let (tell, told) = mpsc::unbounded_channel();
        let mut tasks = vec![match IS_TRACED {
            true => tokio::spawn(trace_task!("batcher").wrap(batcher(queue, told))),
            false => tokio::spawn(batcher(queue, told)),
        }];
        for id in 0..3 {
            let queries = queries.clone();
            let request = trace_task!(step: id, "request").wrap(async move {
                let (reply, replied) = oneshot::channel();
                let link = Link::new();
                trace_instant!(produces: link, "submit");
                assert!(queries.send(Query { link, reply }).is_ok());
                replied.await.unwrap();
            });
            tasks.push(tokio::spawn(telling_when_pending(request, tell.clone())));
        }
        for task in tasks {
            task.await.unwrap();
        }
    }

    for profile in [on_each_runtime(2, program::<true>), on_each_runtime(2, program::<false>)].iter().flatten() {
        assert_eq!(row(profile, "batch").count, 1);
        let owner = named(profile, "batch").next().unwrap().step().unwrap().name();
        for step in ["request 0", "request 1", "request 2"] {
            let is_in_batch = |segment: &Segment| {
                let is_marked = step == owner || blames(segment, Relation::ServedBy, "batch", owner);
                is_marked && (segment.kind, segment.name) == (SegmentKind::Run, "batch")
            };
            let (time, table) = time_in(profile, step, is_in_batch);
            assert!(time > MOST_OF_DELAY_NS, "{table}");
        }
    }
}

#[test]
fn yielding_and_running_out_of_budget_lose_no_wake() {
    const MESSAGES: usize = 1000;

    async fn program() {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        for message in 0..MESSAGES {
            sender.send(message).unwrap();
        }
        let task = trace_task!(step: 1, "drain").wrap(async move {
            tokio::task::yield_now().await;
            for message in 0..MESSAGES {
                assert_eq!(receiver.recv().await, Some(message));
            }
        });
        tokio::spawn(task).await.unwrap();
    }

    for profile in on_each_runtime(2, program) {
        let polls = row(&profile, "drain").polls as usize;
        assert!(polls > 2, "the budget never ran out");
        assert_eq!(named(&profile, "traceme::Wake").count(), polls - 1);
        assert_eq!(time_in(&profile, "drain 1", |segment| segment.culprit.is_some()).0, 0);
    }
}

#[cfg(feature = "stream")]
#[test]
fn an_operator_that_computes_on_a_stream_s_items_has_that_time_and_not_the_stream() {
    use futures_util::StreamExt;

    async fn program() {
        let items = futures_util::stream::iter(0..10).then(|item| async move {
            if item == 0 {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        });
        let scan = trace_task!("scan").wrap(items);
        let aggregate = scan.for_each(|()| async { std::thread::sleep(DELAY / 10) });
        let query = async { trace_task!("aggregate").wrap(aggregate).await };
        trace_task!(step: 1, "query").wrap(query).await;
    }

    for profile in on_each_runtime(2, program) {
        let is_computing = |segment: &Segment| (segment.kind, segment.name) == (SegmentKind::Run, "aggregate");
        let (time, table) = time_in(&profile, "query 1", is_computing);
        assert!(time > MOST_OF_DELAY_NS, "{table}");
    }
}
