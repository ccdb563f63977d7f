//! Carries unknown fields past the combiner, for the messages that it takes whole from one host.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message;

use super::schema::Whole;
use super::walk::{self, Part};
use super::{warning, warnings_of};
use crate::stats::op_stats::proto::{AllReduceInfo, OpStats, StepInfoResult};

/// What tells a message from all others, before combining and after.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    whole: Whole,
    /// As in [`Part`].
    owner: u32,
    /// The known fields that tell it from its owner's others, encoded.
    content: Vec<u8>,
}

impl Identity {
    /// `part` is one of those of `stats`. `None` if combining merges it with others.
    fn of(part: Part, stats: &OpStats) -> Option<Self> {
        let whole = part.schema.whole?;
        let content = match whole {
            Whole::Host | Whole::Core => Vec::new(),
            Whole::Peaks => stats.perf_env.as_ref()?.encode_to_vec(),
            Whole::Job => stats.run_environment.as_ref()?.host_independent_job_info.as_ref()?.encode_to_vec(),
            Whole::Collective => AllReduceInfo::decode(part.bytes).ok()?.encode_to_vec(),
            Whole::StepOnCore => {
                // Combining may give a step another number.
                StepInfoResult { step_num: 0, ..StepInfoResult::decode(part.bytes).ok()? }.encode_to_vec()
            }
        };
        Some(Self { whole, owner: part.owner, content })
    }
}

#[derive(Default)]
pub struct KeptFields {
    encoded: BTreeMap<Identity, Vec<u8>>,
    names: BTreeSet<String>,
}

impl KeptFields {
    /// Takes from `bytes` the unknown fields that can be kept. `stats`, their known fields, gets warnings of the rest.
    pub fn take(bytes: &[u8], stats: &mut OpStats) -> Self {
        let mut kept = Self::default();
        let mut left_out = BTreeSet::new();
        walk::visit(bytes, |part| {
            let fields: Vec<_> = part.unknown_fields().collect();
            if fields.is_empty() {
                return;
            }
            let names = fields.iter().map(|field| part.schema.field_name(field.number));
            let Some(identity) = Identity::of(part, stats) else { return left_out.extend(names) };
            kept.names.extend(names);
            kept.encoded.entry(identity).or_default().extend(fields.iter().flat_map(|field| field.encoded));
        });
        for name in left_out {
            warnings_of(stats).push(warning(&name));
        }
        kept
    }

    /// Adds those of an input whose hosts now start at `first_host`, and whose cores have moved to `new_core_ids`.
    pub fn add(&mut self, other: Self, first_host: u32, new_core_ids: &BTreeMap<u32, u32>) {
        self.names.extend(other.names);
        for (identity, fields) in other.encoded {
            let owner = match identity.whole {
                Whole::Peaks | Whole::Job => Some(0),
                Whole::Host => first_host.checked_add(identity.owner),
                Whole::Core | Whole::StepOnCore | Whole::Collective => new_core_ids.get(&identity.owner).copied(),
            };
            let Some(owner) = owner else { continue };
            // Of hosts whose descriptions tie in all that we know, the bytes pick one, so that order does not matter.
            let kept = self.encoded.entry(Identity { owner, ..identity }).or_default();
            if fields > *kept {
                *kept = fields;
            }
        }
    }

    /// Encodes the combined `stats`, with each field in the message that it came from.
    pub fn restore(&self, stats: &OpStats) -> Vec<u8> {
        let bytes = stats.encode_to_vec();
        if self.encoded.is_empty() {
            return bytes;
        }
        let fields_of = |part: Part| self.encoded.get(&Identity::of(part, stats)?).cloned();
        walk::rewrite(&bytes, |part| fields_of(part).unwrap_or_default())
    }

    /// For a result that has no room for them.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.names.iter().map(|name| warning(name))
    }
}
