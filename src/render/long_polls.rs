//! A long poll as a sentence.

use std::fmt;

use super::findings::quoted;
use crate::base::text::counted;
use crate::explain::compare::LongPoll;

impl fmt::Display for LongPoll {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "A poll of {}", quoted(&self.name))?;
        if let Some(step) = &self.step {
            write!(f, " in step {}", quoted(step))?;
        }
        write!(f, " held its worker for {}", self.duration)?;
        if let Some(op) = &self.op {
            write!(f, ", mostly in {}", quoted(op))?;
        }
        match self.delayed {
            1 => write!(f, ", and delayed 1 task by {}.", self.longest_delay)?,
            count => write!(f, ", and delayed {} by up to {}.", counted(count, "task"), self.longest_delay)?,
        }
        if self.others > 0 {
            write!(f, " That task had {}.", counted(self.others, "other long poll"))?;
        }
        Ok(())
    }
}
