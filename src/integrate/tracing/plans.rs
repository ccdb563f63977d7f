//! How each of `tracing`'s call sites is recorded, worked out once.

use std::cell::Cell;

use foldhash::HashMap;
use parking_lot::Mutex;
use tracing_core::Metadata;

use crate::record::layout::Kind;
use crate::record::site::{MOST_VALUES, NAME_KEY, Site};
use crate::record::unique_id;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Plain,
    Step,
    GlobalStep,
    AsyncStep,
}

/// What the user said of the spans with one name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Rule {
    pub role: Role,
    pub name_field: Option<String>,
    pub number_field: Option<String>,
}

/// Where one value of a record comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Field(usize),
    /// The id of the link from what the event belongs to.
    Cause,
    /// The id of the link between a task and its polls.
    Task,
    RootLevel,
}

pub struct Shape {
    pub site: Site,
    /// One for each of the site's keys.
    pub sources: Vec<Source>,
    /// Those that did not fit the record, with their keys.
    pub overflow: Vec<(&'static str, Source)>,
}

impl Shape {
    fn new(kind: Kind, name: &'static str, mut values: Vec<(&'static str, Source)>) -> Self {
        let overflow = values.split_off(values.len().min(MOST_VALUES));
        let (keys, sources): (Vec<_>, _) = values.into_iter().unzip();
        Self { site: Site::new(kind, name, keys.leak()), sources, overflow }
    }

    pub fn all(&self) -> impl Iterator<Item = (&'static str, Source)> {
        self.site.keys.iter().copied().zip(self.sources.iter().copied()).chain(self.overflow.iter().copied())
    }
}

pub struct Plan {
    pub name: &'static str,
    pub role: Role,
    /// For an instant, or each time a span is entered.
    pub entry: Shape,
    /// For the life of an async step.
    pub task: Option<Shape>,
}

impl Plan {
    fn new(metadata: &'static Metadata<'static>, rule: &Rule) -> Self {
        let field = |name: &Option<String>| Some(Source::Field(metadata.fields().field(name.as_deref()?)?.index()));
        let name = field(&rule.name_field).map(|field| (NAME_KEY, field));
        let number = field(&rule.number_field).map(|field| ("step_num", field));
        let root = (rule.role != Role::Plain && metadata.is_span()).then_some(("\0_r", Source::RootLevel));
        let fields = metadata.fields().iter().map(|field| (field.name(), Source::Field(field.index())));
        let fields = fields.filter(|(key, _)| number.is_none() || *key != "step_num");
        let link_or_root = root.or(Some(("\0_c", Source::Cause)));
        let values: Vec<_> = [name, link_or_root, number].into_iter().flatten().chain(fields).collect();
        let shape = |kind, values| Shape::new(kind, metadata.name(), values);
        let (entry, task) = match rule.role {
            _ if metadata.is_event() => (shape(Kind::Instant, values), None),
            Role::AsyncStep => (
                shape(Kind::Scope, name.into_iter().chain([("\0_c:100", Source::Task)]).collect()),
                Some(shape(Kind::Span, [vec![("\0_p:100", Source::Task)], values].concat())),
            ),
            _ => (shape(Kind::Scope, values), None),
        };
        Self { name: metadata.name(), role: rule.role, entry, task }
    }
}

/// Plans last as long as the process, as call sites do. Layers with equal rules share them.
static ALL: Mutex<Option<HashMap<(usize, Rule), &'static Plan>>> = Mutex::new(None);

const RECENT_BITS: u32 = 8;

type Recent = Cell<Option<(u64, usize, &'static Plan)>>;

// By layer and call site, so that a thread takes the lock only the first time that it meets a site.
thread_local!(static RECENT: [Recent; 1 << RECENT_BITS] = const { [const { Cell::new(None) }; 1 << RECENT_BITS] });

pub struct Plans {
    layer: u64,
    rules: HashMap<String, Rule>,
}

impl Plans {
    pub fn new() -> Self {
        Self { layer: unique_id(), rules: HashMap::default() }
    }

    pub fn rule(&mut self, span: &str) -> &mut Rule {
        self.rules.entry(span.into()).or_default()
    }

    #[inline]
    pub fn of(&self, metadata: &'static Metadata<'static>) -> &'static Plan {
        let address = std::ptr::from_ref(metadata).addr();
        let place = ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS)) as usize;
        RECENT.with(|recent| match recent[place].get() {
            Some((layer, known, plan)) if (layer, known) == (self.layer, address) => plan,
            _ => {
                let plan = self.look_up(address, metadata);
                recent[place].set(Some((self.layer, address, plan)));
                plan
            }
        })
    }

    #[cold]
    fn look_up(&self, address: usize, metadata: &'static Metadata<'static>) -> &'static Plan {
        let rule = self.rules.get(metadata.name()).cloned().unwrap_or_default();
        let mut all = ALL.lock();
        let entry = all.get_or_insert_default().entry((address, rule));
        entry.or_insert_with_key(|(_, rule)| Box::leak(Box::new(Plan::new(metadata, rule))))
    }
}
