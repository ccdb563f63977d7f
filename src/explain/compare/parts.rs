//! The parts of a step's critical path, and the few bytes that each is kept in.

use crate::base::time::Time;
use crate::explain::path::{Evidence, Relation, SegmentKind};
use crate::stats::steps::packed::{Packer, Unpacker};
use crate::trace::model::states::ThreadState;

const RELATIONS: [Relation; 4] = [Relation::WokenBy, Relation::HeldBy, Relation::ServedBy, Relation::QueuedBehind];

/// One thing that a critical path spends time on. `Name` is a name, or its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PathPart<Name> {
    /// With a culprit, that of the waiter. A batch is no such culprit: its ops are the same on each path that has them.
    pub name: Name,
    pub kind: SegmentKind,
    /// With the innermost op of the other work.
    pub culprit: Option<(Relation, Name)>,
    pub state: Option<ThreadState>,
    /// For a thread that was blocked: what threads without scopes did meanwhile.
    pub meanwhile: Option<ThreadState>,
}

impl<Name: Copy> PathPart<Name> {
    pub fn plain(name: Name, kind: SegmentKind) -> Self {
        Self { name, kind, culprit: None, state: None, meanwhile: None }
    }

    /// The op that had the worker or the batch that it waited for.
    pub fn held_by(&self) -> Option<Name> {
        self.culprit.filter(|(relation, _)| *relation != Relation::WokenBy).map(|(_, op)| op)
    }

    /// The state, if it is one that befalls a step as a whole.
    pub fn imposed(&self) -> Option<ThreadState> {
        self.meanwhile.or(self.state).filter(|state| state.is_imposed())
    }
}

impl PathPart<u32> {
    pub fn named(self, names: &[String]) -> PathPart<&str> {
        let Self { name, kind, culprit, state, meanwhile } = self;
        let culprit = culprit.map(|(relation, op)| (relation, names[op as usize].as_str()));
        PathPart { name: &names[name as usize], kind, culprit, state, meanwhile }
    }
}

/// A part's time on one step's path. The rest is that of its longest piece.
#[derive(Clone, Copy, Debug)]
pub struct PartTime<'a, Name = &'a str> {
    pub part: PathPart<Name>,
    pub time: Time,
    pub evidence: Evidence,
    /// The task, job or batch that the other work lies in, and the position of its step.
    pub holder: Option<Name>,
    pub holder_step: Option<u32>,
    /// Packed arguments, which only large parts keep.
    pub arguments: &'a [u8],
}

impl PartTime<'_, u32> {
    /// Most parts end after their time.
    #[inline]
    pub fn pack(&self, packer: &mut Packer) {
        let PathPart { name, kind, culprit, state, meanwhile } = self.part;
        let is_plain = self.holder.is_none()
            && state.is_none()
            && self.evidence == Evidence::Recorded
            && self.arguments.is_empty();
        packer.optional(Some(name));
        packer.number(2 * kind as u64 + u64::from(is_plain));
        packer.time(self.time);
        if is_plain {
            return;
        }
        let relation = culprit.and_then(|(relation, _)| RELATIONS.iter().position(|known| *known == relation));
        packer.optional(relation.map(|position| position as u32));
        packer.optional(culprit.map(|(_, op)| op));
        packer.optional(state.map(|state| state as u32));
        packer.optional(meanwhile.map(|state| state as u32));
        packer.number((self.evidence == Evidence::Inferred).into());
        packer.optional(self.holder);
        packer.optional(self.holder_step);
        packer.bytes(self.arguments);
    }
}

impl<'a> PartTime<'a> {
    fn unpack(record: &mut Unpacker<'a>, names: &'a [String]) -> Option<Self> {
        let name = |number: u32| names[number as usize].as_str();
        let (op, form, time) = (record.optional()?, record.number() as usize, record.time());
        let part = PathPart::plain(name(op), SegmentKind::ALL[form / 2]);
        let mut all =
            Self { part, time, evidence: Evidence::Recorded, holder: None, holder_step: None, arguments: &[] };
        if form % 2 == 1 {
            return Some(all);
        }
        let relation = record.optional().map(|position| RELATIONS[position as usize]);
        all.part.culprit = relation.zip(record.optional().map(name));
        all.part.state = record.optional().map(|state| ThreadState::ALL[state as usize]);
        all.part.meanwhile = record.optional().map(|state| ThreadState::ALL[state as usize]);
        if record.number() != 0 {
            all.evidence = Evidence::Inferred;
        }
        all.holder = record.optional().map(name);
        all.holder_step = record.optional();
        all.arguments = record.bytes();
        Some(all)
    }
}

/// One step's critical path, summed up.
pub struct PathTimes<'a> {
    pub root: &'a str,
    /// Of its threads, and of those that they were blocked beside.
    pub page_faults: Option<u32>,
    pub parts: Vec<PartTime<'a>>,
}

impl<'a> PathTimes<'a> {
    /// A step's record has its parts, a `None` in place of the next name, its root's name and its page faults.
    pub fn unpack(mut record: Unpacker<'a>, names: &'a [String]) -> Self {
        let parts = std::iter::from_fn(|| PartTime::unpack(&mut record, names)).collect();
        Self { parts, root: &names[record.number() as usize], page_faults: record.optional() }
    }
}
