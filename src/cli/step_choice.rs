//! The options that choose steps.

use std::time::Duration;

use clap::Args;

use crate::stats::StepSelector;
use crate::stats::steps::condition::Condition;

#[derive(Args)]
#[group(id = "steps")]
pub struct StepArgs {
    /// Only these steps: a number, a range such as 3..7, 3-7 or 3.., a list such as 3,7, or a name such as "train 3"
    #[arg(long, allow_negative_numbers = true)]
    step: Option<StepSelector>,
    /// Only steps in which some event has this argument, such as request_id=7f3a, or this value under any key; may be
    /// repeated
    #[arg(long = "where", value_name = "[KEY=]VALUE", value_parser = condition)]
    conditions: Vec<Condition>,
    /// Only steps that took longer than this, such as 50ms
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    longer_than: Option<Duration>,
}

impl StepArgs {
    /// `None` if none of them was given.
    pub fn selector(&self) -> Option<StepSelector> {
        let by_name = self.step.clone().unwrap_or_default();
        let selector = StepSelector { conditions: self.conditions.clone(), longer_than: self.longer_than, ..by_name };
        (selector != StepSelector::default()).then_some(selector)
    }
}

fn condition(text: &str) -> Result<Condition, &'static str> {
    // An id in Base64 may end in `=`.
    let split = text.split_once('=').filter(|(_, value)| !value.trim_matches('=').is_empty());
    let key = split.map(|(key, _)| key.trim());
    if text.trim().is_empty() || key.is_some_and(|key| key.is_empty() || key.ends_with(['<', '>', '!'])) {
        return Err("give KEY=VALUE, such as request_id=7f3a, or a value alone; it tests only for equality");
    }
    Ok(Condition { key: key.map(String::from), value: split.map_or(text, |(_, value)| value).into() })
}
