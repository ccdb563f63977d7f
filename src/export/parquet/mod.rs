//! A table of events in Parquet, for SQL. Only the command has it.

mod chunk;
mod columns;
mod encode;
mod outputs;
mod rows;
mod table;

pub use self::outputs::ParquetOutput;
use self::table::Table;
use super::exported::{Exported, Totals};
use super::narrow::Export;
use super::reader::HostReader;
use crate::Result;
use crate::trace::files::atomic_file::AtomicFile;
use crate::trace::files::policy::Policy;

impl Export {
    /// Holds one trace at a time, and calls `on_host` after each. No file is replaced until all are written.
    pub(crate) fn save_parquet(&self, outputs: &[ParquetOutput], mut on_host: impl FnMut()) -> Result<Exported> {
        let mut reader = HostReader::new(self);
        let mut totals = Totals::default();
        let mut files = Vec::new();
        for output in outputs {
            let mut file = AtomicFile::create(&output.path, Policy::Plain)?;
            let mut table = Table::new();
            for host in &output.hosts {
                reader.read(host, |mut selection| {
                    selection.warn_of_untimed_events();
                    file.fill(|file| table.add(file, &mut selection, &mut totals.exported))?;
                    totals.add(selection);
                    Ok(())
                })?;
                on_host();
            }
            file.fill(|file| table.finish(file))?;
            files.push(file.close());
        }
        reader.finish()?;
        for file in files {
            file.commit()?;
        }
        Ok(totals.finish())
    }
}
