//! One program, from its run to its verdict.

use traceme::Profile;
use traceme::stats::{Analysis, HostAnalysis};

use crate::clock::Time;
use crate::program::{PlantKind, Program};
use crate::run::{self, Timings};
use crate::score::{self, Answer, Verdict};
use crate::truth;

pub struct Trial {
    pub verdict: Verdict,
    pub expected: Answer,
    pub actual: Answer,
    pub timings: Timings,
    pub profile: Profile,
    pub analysis: Analysis,
}

impl Trial {
    /// Returns `None` if the program is no fair test.
    pub fn of(program: &Program, time: Time) -> Option<Self> {
        let is_planted = program.plant.kind != PlantKind::Nothing;
        if !is_planted && !truth::is_even(program) {
            return None;
        }
        let (timings, profile) = run::traced(program, time);
        if is_planted && !truth::took_effect(program, time, &timings) {
            return None;
        }
        let analysis = Analysis::new(vec![HostAnalysis::of("judge", &profile)]);
        let expected = score::expected(program);
        let actual = score::actual(program.plant.kind, &analysis);
        let mut verdict = score::verdict(&expected, &actual);
        // A drowned plant is excused whatever the answer, so that excuses cannot raise the score.
        let is_excused = match is_planted {
            true => truth::is_drowned(program, &timings),
            false if verdict == Verdict::Right => false,
            false => score::shows_disturbance(&analysis) || truth::longest_step_stalled(&timings),
        };
        if is_excused {
            verdict = Verdict::Excused;
        }
        Some(Self { verdict, expected, actual, timings, profile, analysis })
    }

    pub fn summary(&self) -> String {
        let summary = format!("expected {}, got {}", words(&self.expected), words(&self.actual));
        // A false alarm in real time seldom comes again, so this is the only chance to see it.
        match self.analysis.findings().get(1).filter(|_| matches!(self.expected, Answer::Situation(_))) {
            Some(finding) => format!("{summary}: {finding}"),
            None => summary,
        }
    }
}

fn words(answer: &Answer) -> String {
    match answer {
        Answer::Situation(situation) => format!("{situation:?}"),
        Answer::Op(name, Some(reason)) => format!("`{name}` with {reason:?}"),
        Answer::Op(name, None) => format!("`{name}`"),
        Answer::NoCause => "no cause".into(),
    }
}
