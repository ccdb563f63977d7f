//! Times beside the floor: interleaved in rounds within a process, and then gathered over fresh processes.

use serde::{Deserialize, Serialize};

use crate::measure::{PROCESSES, floor, in_child, median};
use crate::table::Table;

/// What one process has measured.
#[derive(Serialize, Deserialize)]
pub struct Rounds {
    floor: f64,
    nanoseconds: Table,
}

impl Rounds {
    /// Runs `round`, which adds nanoseconds, in turn with the floor.
    pub fn of(count: usize, mut round: impl FnMut(&mut Table)) -> Self {
        let mut nanoseconds = Table::default();
        let mut floors = Vec::new();
        for _ in 0..count {
            floors.push(floor());
            round(&mut nanoseconds);
        }
        Self { floor: median(&floors), nanoseconds }
    }

    /// As `of`, after a round that does not count.
    pub fn after_warm_up(count: usize, mut round: impl FnMut(&mut Table)) -> Self {
        round(&mut Table::default());
        Self::of(count, round)
    }
}

/// The rounds of several processes.
#[derive(Default)]
pub struct Processes(Vec<Rounds>);

impl Processes {
    /// `measurement` is a child that replies with its [`Rounds`].
    pub fn run(measurement: &str) -> Self {
        Self((0..PROCESSES).map(|_| in_child(measurement, &[])).collect())
    }

    pub fn add(&mut self, process: Rounds) {
        self.0.push(process);
    }

    /// Each process's times count against its own floor.
    pub fn print_ratios(&self, title: &str) {
        let mut ratios = Table::default();
        for process in &self.0 {
            ratios.add_medians(&process.nanoseconds, process.floor);
        }
        ratios.print(&format!("{title}, × floor of {:.1} ns", self.floor()), 2);
    }

    pub fn print_nanoseconds(&self, title: &str, decimals: usize) {
        let mut nanoseconds = Table::default();
        for process in &self.0 {
            nanoseconds.add_medians(&process.nanoseconds, 1.0);
        }
        nanoseconds.print(&format!("{title}, beside a floor of {:.1} ns", self.floor()), decimals);
    }

    fn floor(&self) -> f64 {
        median(&Vec::from_iter(self.0.iter().map(|process| process.floor)))
    }
}
