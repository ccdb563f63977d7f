//! Where spans were written, and spans that share a name.

use traceme::Profile;
use traceme::stats::{OpQuery, OpTable};
use traceme::tracing::layer;
use tracing::{info_span, instrument};

use crate::support::{capture, named};
use crate::with_layer;

fn op_names(profile: &Profile) -> Vec<String> {
    let rows = OpTable::of(profile, &OpQuery::default()).rows();
    let mut names: Vec<String> = rows.into_iter().map(|row| row.name).collect();
    names.sort();
    names
}

struct Parser;
struct Solver;

const PARSER_LINE: u32 = line!() + 2;
impl Parser {
    #[instrument(skip_all)]
    fn run(&self) {}
}

impl Solver {
    #[instrument(skip_all)]
    fn run(&self) {}
}

mod planner {
    #[tracing::instrument]
    pub fn run() {}
}

#[test]
fn instrumented_functions_of_one_name_get_a_row_each() {
    with_layer(layer(), || {
        let recorded = capture(|| {
            Parser.run();
            Solver.run();
            planner::run();
        });
        let at_line = |line| format!("run (sites.rs line {line})");
        let loaded = Profile::from_xspace(&recorded.to_xspace()).unwrap();
        for profile in [&recorded, &loaded] {
            assert_eq!(op_names(profile), ["planner::run".into(), at_line(PARSER_LINE), at_line(PARSER_LINE + 5)]);
            let first = named(profile, "run").next().unwrap();
            assert_eq!((first.module(), first.line()), (Some("tracing_layer::sites"), Some(PARSER_LINE)));
        }
    });
}

#[test]
fn a_name_that_is_shared_on_purpose_stays_one_row() {
    with_layer(layer().shared_name("query").step("frame"), || {
        let profile = capture(|| {
            for span in [info_span!("query"), info_span!("frame"), info_span!("cache miss")] {
                span.in_scope(|| ());
            }
            for span in [info_span!("query"), info_span!("frame"), info_span!("cache miss")] {
                span.in_scope(|| ());
            }
        });
        assert_eq!(op_names(&profile), ["cache miss", "frame", "query"]);
    });
}
