//! Runs one of XProf's tools in a fresh Python process.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::figures_of;

#[derive(clap::Args)]
pub struct XProf {
    /// An interpreter that has the `xprof` package
    #[arg(long, default_value = "python3")]
    python: PathBuf,
}

impl XProf {
    /// The seconds, the bytes by which resident memory rose, and the events that the output accounts for. Starting
    /// Python and importing XProf count towards neither time nor memory.
    pub fn run(&self, tool: &str, trace: &Path) -> [f64; 3] {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/xprof_tool.py");
        figures_of(Command::new(&self.python).args([script, tool]).arg(trace))
    }
}
