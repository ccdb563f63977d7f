//! What a call site's name and keys become in the trace.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;
use traceme_core::__runtime::{Kind, Naming, Record, Role, SiteRecord, StoredKey};

use super::functions;
use super::types::{Named, Types};
use crate::trace::model::names::link_type;
use crate::trace::model::{CallSite, Stat, StatKind, Str, TypeDetails, names};

/// What a value does for its event.
#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    /// It is the event's run-time name.
    Name,
    /// It is the id of a link, whose type goes before it.
    Link {
        ty: Stat,
        id: Str,
    },
    Stat(Str),
}

impl Field {
    pub fn new(key: StoredKey, types: &mut Types) -> Self {
        match key {
            StoredKey::Role(role) => Self::of_role(role),
            StoredKey::Arg(text) => Self::of_argument(&text.decode(), types),
        }
    }

    fn of_role(role: Role) -> Self {
        let producer = |ty| Self::Link { ty: Stat::int(names::PRODUCER_TYPE, ty), id: names::PRODUCER_ID };
        let consumer = |ty| Self::Link { ty: Stat::int(names::CONSUMER_TYPE, ty), id: names::CONSUMER_ID };
        match role {
            Role::Name => Self::Name,
            Role::Root => Self::Stat(names::ROOT_LEVEL),
            Role::Produces => producer(link_type::GENERIC),
            Role::Consumes => consumer(link_type::GENERIC),
            Role::QueuesJob => producer(link_type::THREAD_POOL),
            Role::RunsJob => consumer(link_type::THREAD_POOL),
            Role::Task => producer(link_type::POLL),
            Role::Category => Self::Stat(names::ACTIVITY),
            Role::Cancelled => Self::Stat(names::CANCELLED),
            Role::Wakes => Self::Stat(names::WOKEN_TASK),
            Role::Cut => Self::Stat(names::UNFINISHED),
            Role::Instrumented => Self::Stat(names::INSTRUMENTED),
            Role::Undecided => Self::Stat(names::UNDECIDED),
            Role::EntryOf => Self::Stat(names::ENTRY_OF),
            Role::Track => Self::Stat(names::TRACK),
        }
    }

    fn of_argument(written: &str, types: &mut Types) -> Self {
        let strings = &mut types.trace.strings;
        let written = written.strip_prefix("r#").unwrap_or(written);
        let key = strings.intern(written);
        if names::is_reserved_key(key) {
            return Self::Stat(strings.intern(&format!("user.{written}")));
        }
        Self::Stat(key)
    }
}

#[inline(always)]
pub fn stat(key: Str, kind: StatKind, bits: u64) -> Stat {
    // XProf reads a step number of any other kind as 0.
    let is_step_number = matches!(key, names::STEP_NUM | names::ITER_NUM) && kind == StatKind::Uint;
    let fits_signed = bits <= i64::MAX as u64;
    Stat { key, kind: if is_step_number && fits_signed { StatKind::Int } else { kind }, bits }
}

/// What the values of a site's record can become.
#[derive(Clone, Copy)]
pub struct SiteStats {
    pub most: usize,
    pub links: usize,
    pub is_step: bool,
}

impl SiteStats {
    pub fn of(site: SiteRecord) -> Self {
        let mut stats = Self { most: 0, links: 0, is_step: false };
        for key in site.keys() {
            let field = match key {
                StoredKey::Arg(_) => Field::Stat(names::EMPTY),
                StoredKey::Role(role) => Field::of_role(role),
            };
            match field {
                Field::Name => {}
                Field::Link { .. } => {
                    stats.most += 2;
                    stats.links += 1;
                }
                Field::Stat(key) => {
                    stats.most += 1;
                    stats.is_step |= key == names::ROOT_LEVEL;
                }
            }
        }
        stats
    }
}

/// With the stats that its kind calls for. A scope that is open may yet get counts, if it is read in place.
#[inline(always)]
pub fn most_stats_of_event(record: Record, site_stats: usize) -> usize {
    let may_have_counts = record.header.has_counts() && (record.end().is_none() || record.counts().is_some());
    let counts = if may_have_counts { 2 } else { 0 };
    counts
        + match record.kind() {
            // Its link to its task, and whether it is a prelude or yielded an item.
            Kind::Poll => 3,
            Kind::Wait | Kind::Span => site_stats + 1,
            Kind::Activity => site_stats + 2,
            _ => site_stats,
        }
}

pub struct Plan {
    /// `None` for a site that has only a run-time name.
    pub named: Option<Named>,
    pub site: Option<CallSite>,
    /// One for each value of its records.
    pub fields: Vec<Field>,
    pub has_run_time_name: bool,
}

/// By site id.
pub struct Plans(HashMap<u32, Plan>);

impl Plans {
    pub fn new(site_table: &[AtomicU64], used: &BTreeSet<u32>, types: &mut Types) -> Self {
        let records: Vec<SiteRecord> = used.iter().map(|id| SiteRecord::read(site_table, *id)).collect();
        let site_names = functions::distinct_names(&records);
        let mut plans = HashMap::default();
        for ((id, record), name) in used.iter().zip(records).zip(site_names) {
            plans.insert(*id, Plan::new(record, &name, types));
        }
        Self(plans)
    }

    pub fn may_have_undecided(&self) -> bool {
        let keys = [names::UNDECIDED, names::ENTRY_OF].map(Field::Stat);
        self.0.values().any(|plan| plan.fields.iter().any(|field| keys.contains(field)))
    }

    /// For a site that the survey found.
    pub fn of(&self, site: u32) -> &Plan {
        &self.0[&site]
    }
}

impl Plan {
    fn new(record: SiteRecord, distinct_name: &str, types: &mut Types) -> Self {
        let fields: Vec<Field> = record.keys().map(|key| Field::new(key, types)).collect();
        let has_run_time_name = fields.contains(&Field::Name);
        let strings = &mut types.trace.strings;
        let distinct_name = strings.intern(distinct_name);
        // A name that the user may have chosen stays as it is. Only the op's row is told apart.
        let name = if record.naming == Naming::Unknown { strings.intern(&record.name.decode()) } else { distinct_name };
        // A marker's site is in this library, which tells the reader nothing.
        let site = (!names::is_marker(name)).then(|| CallSite {
            module: strings.intern(&record.module.decode()),
            file: strings.intern(&record.file.decode()),
            line: record.line,
            level: record.level,
        });
        let has_own_name = !has_run_time_name || name != names::EMPTY;
        let named = has_own_name.then(|| types.get(name, site));
        if let Some(named) = named
            && distinct_name != name
        {
            let details = TypeDetails { display_name: distinct_name, ..TypeDetails::default() };
            types.trace.types[named.ty as usize].details = Some(Box::new(details));
        }
        Self { named, site, fields, has_run_time_name }
    }
}
