//! What the service does for a request: a fixed amount of work in ten instrumented calls, of which two suspend.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use tokio::sync::RwLock;
use tokio::time::{Instant, interval_at, sleep};
use tracing::instrument;

use crate::measure::ns_each;

/// The instrumented calls of a request. They share its work equally.
pub const CALLS: usize = 10;
const WORK_NS: f64 = 100_000.0;
/// How long a request waits for its imagined database.
const QUERY: Duration = Duration::from_millis(1);

pub const BETWEEN_FAULTS: Duration = Duration::from_secs(3);
const FAULT: Duration = Duration::from_millis(60);

#[derive(Clone)]
pub struct App {
    /// The multiplications in each call.
    work: u64,
    cache: Arc<RwLock<()>>,
}

impl App {
    pub fn new(work: u64) -> Self {
        Self { work, cache: Arc::default() }
    }

    pub fn router(&self) -> Router {
        Router::new().route("/users/{id}", get(show_user)).with_state(self.clone())
    }

    /// The fault: every so often, it holds the lock that all requests need.
    pub async fn refresh_cache_forever(self) {
        let mut faults = interval_at(Instant::now() + BETWEEN_FAULTS, BETWEEN_FAULTS);
        loop {
            faults.tick().await;
            let _cache = self.cache.write().await;
            sleep(FAULT).await;
        }
    }
}

/// How many multiplications make one call's share of the work on this machine, when nothing disturbs it.
pub fn calibrate() -> u64 {
    const TRIAL: u64 = 100_000;
    let trials = (0..200).map(|_| ns_each(TRIAL as usize, || compute(TRIAL)));
    let fastest_ns = trials.fold(f64::INFINITY, f64::min);
    (WORK_NS / CALLS as f64 / fastest_ns) as u64
}

#[inline(never)]
fn compute(multiplications: u64) {
    let mut state = black_box(1_u64);
    for _ in 0..multiplications {
        state = (state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(state);
}

#[instrument(skip_all, fields(user = user))]
async fn show_user(State(app): State<App>, Path(user): Path<u64>) -> String {
    compute(app.work);
    authenticate(&app, user).await;
    read_cache(&app).await;
    query(&app, "users", user).await;
    let page = render(&app, user);
    audit(&app, "show").await;
    page
}

#[instrument(skip(app))]
async fn authenticate(app: &App, user: u64) {
    compute(app.work);
    check_token(app);
}

#[instrument(skip_all)]
fn check_token(app: &App) {
    compute(app.work);
}

#[instrument(skip_all)]
async fn read_cache(app: &App) {
    let _cache = app.cache.read().await;
    compute(app.work);
}

#[instrument(skip(app))]
async fn query(app: &App, table: &str, key: u64) {
    compute(app.work);
    plan(app);
    sleep(QUERY).await;
    decode(app, 3);
}

#[instrument(skip_all)]
fn plan(app: &App) {
    compute(app.work);
}

#[instrument(skip(app))]
fn decode(app: &App, rows: usize) {
    compute(app.work);
}

#[instrument(skip_all)]
fn render(app: &App, user: u64) -> String {
    compute(app.work);
    escape(app);
    format!("user {user}\n")
}

#[instrument(skip_all)]
fn escape(app: &App) {
    compute(app.work);
}

#[instrument(skip(app))]
async fn audit(app: &App, action: &str) {
    tokio::task::yield_now().await;
    compute(app.work);
}
