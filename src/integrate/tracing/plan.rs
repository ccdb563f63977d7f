//! How one of `tracing`'s call sites is recorded.

use std::sync::atomic::{AtomicBool, AtomicUsize};

use traceme_core::__private::{Key, Kind, Name, Place, Role, Site, admit};
use traceme_core::__runtime::{Admitted, MOST_VALUES};
use tracing_core::{Level, Metadata};

use super::futures::SiteUse;
use super::rules::{Part, Rule, Treatment};

const STEP_NUMBER: &str = "step_num";
const LEVEL: &str = "level";
const TARGET: &str = "target";
/// What `tracing-log` puts before the fields that stand for a record's metadata.
const LOG_PREFIX: &str = "log.";

/// The level at which a capture asks for the events, and the text, of one of `tracing`'s levels.
pub fn detail_level(level: Level) -> u8 {
    match level {
        Level::TRACE => 4,
        Level::DEBUG => 3,
        _ => 1,
    }
}

/// Spans of every level are within a capture's default.
const VERBOSE_SPAN_LEVEL: u8 = 2;

/// Where one value of a record comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Field(usize),
    Text(&'static str),
    /// The id of the link from what the event belongs to.
    Cause,
    /// The id of the link between a task and its polls.
    Task,
    RootLevel,
    /// What is known of whether the span is a future.
    Undecided,
    Instrumented,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub key: Key<'static>,
    pub source: Source,
}

/// One kind of record.
pub struct Form {
    pub site: Site,
    /// The site's keys, and then those that do not fit a record.
    columns: Vec<Column>,
}

impl Form {
    fn new(kind: Kind, name: Name, columns: Vec<Column>, place: Place) -> Self {
        let keys: Vec<Key> = columns.iter().take(MOST_VALUES).map(|column| column.key).collect();
        Self { site: Site::new(kind, name, keys.leak(), place), columns }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    #[inline(always)]
    pub fn columns_in_record(&self) -> &[Column] {
        &self.columns[..self.site.keys.len()]
    }

    #[inline(always)]
    pub fn columns_after_record(&self) -> &[Column] {
        &self.columns[self.site.keys.len()..]
    }
}

pub struct Plan {
    pub metadata: &'static Metadata<'static>,
    pub part: Part,
    level: u8,
    /// Of an instant, or of each time that a span is entered.
    pub entry: Form,
    /// Of a span's whole life, if it is a task.
    pub task: Form,
    /// By the field's index. Empty if all are kept.
    pub treatments: Vec<Treatment>,
    pub site_use: SiteUse,
    /// Whether it has made a step.
    pub has_made_step: AtomicBool,
    /// How many of its spans have made a second step.
    pub repeated_steps: AtomicUsize,
}

impl Plan {
    pub fn new(
        metadata: &'static Metadata<'static>,
        place: Place,
        rule: Option<&Rule>,
        treatments: &[Treatment],
    ) -> Self {
        let detail_level = detail_level(*metadata.level());
        let level = match rule {
            Some(_) => 1,
            None if metadata.is_span() => detail_level.min(VERBOSE_SPAN_LEVEL),
            None => detail_level,
        };
        let name = name(metadata, place, rule);
        let rule = rule.cloned().unwrap_or_default();
        let part = if metadata.is_span() { rule.part } else { Part::Plain };
        let fields = field_columns(metadata, &rule, treatments);
        let columns = |own: &[(Role, Source)]| {
            let root = (part != Part::Plain).then_some((Role::Root, Source::RootLevel));
            let roles = own.iter().copied().chain(root).chain([(Role::Consumes, Source::Cause)]);
            roles.map(|(role, source)| Column { key: Key::Role(role), source }).chain(fields.iter().copied()).collect()
        };
        let entry = if metadata.is_span() {
            Form::new(Kind::Scope, name, columns(&[(Role::EntryOf, Source::Task)]), place)
        } else {
            Form::new(Kind::Instant, name, columns(&[]), place)
        };
        let of_task = [
            (Role::Task, Source::Task),
            (Role::Undecided, Source::Undecided),
            (Role::Instrumented, Source::Instrumented),
        ];
        let are_all_kept = treatments.iter().all(|treatment| *treatment == Treatment::Kept);
        Self {
            metadata,
            part,
            level,
            entry,
            task: Form::new(Kind::Span, name, columns(&of_task), place),
            treatments: if are_all_kept { Vec::new() } else { treatments.to_vec() },
            site_use: SiteUse::new(rule.usage),
            has_made_step: AtomicBool::new(false),
            repeated_steps: AtomicUsize::new(0),
        }
    }

    #[inline(always)]
    pub fn admit_entry(&self) -> Option<Admitted> {
        admit(&self.entry.site, self.level)
    }

    #[inline(always)]
    pub fn admit_task(&self) -> Option<Admitted> {
        admit(&self.task.site, self.level)
    }

    /// Whether text that is kept only on request may be recorded now. One record goes to all captures that want the
    /// site, so all of them must ask.
    #[inline]
    pub fn is_text_asked_for(&self) -> bool {
        if self.treatments.is_empty() {
            return true;
        }
        let asking = admit(&self.entry.site, detail_level(*self.metadata.level()));
        asking.is_some_and(|asking| self.admit_entry().is_some_and(|all| all.audience == asking.audience))
    }
}

pub fn place_of(metadata: &'static Metadata<'static>) -> Place {
    Place {
        module: metadata.module_path().unwrap_or(metadata.target()),
        file: metadata.file().unwrap_or_default(),
        line: metadata.line().unwrap_or(0),
    }
}

/// Whether it is one of the five call sites by which `tracing-log` passes on the records of the `log` crate.
#[inline]
pub fn is_from_log(metadata: &Metadata) -> bool {
    metadata.line().is_none() && metadata.name() == "log event"
}

fn name(metadata: &'static Metadata<'static>, place: Place, rule: Option<&Rule>) -> Name {
    let name = metadata.name();
    if metadata.is_span() {
        // `tracing` does not say whether a span is named for its function.
        let is_identifier = name.chars().all(|character| character.is_alphanumeric() || character == '_');
        return if rule.is_none() && is_identifier { Name::Unknown(name) } else { Name::Chosen(name) };
    }
    let is_unnamed = is_from_log(metadata) || name == format!("event {}:{}", place.file, place.line);
    match place.file.rsplit(['/', '\\']).next().filter(|file| is_unnamed && !file.is_empty()) {
        Some(file) => Name::Chosen(format!("event {file}:{}", place.line).leak()),
        None => Name::Chosen(name),
    }
}

fn field_columns(metadata: &'static Metadata<'static>, rule: &Rule, treatments: &[Treatment]) -> Vec<Column> {
    let field_named = |name: &Option<String>| metadata.fields().field(name.as_deref()?);
    let number_field = field_named(&rule.number_field);
    let mut columns = Vec::new();
    let mut add = |key, source| columns.push(Column { key, source });
    if let Some(field) = field_named(&rule.name_field) {
        add(Key::Role(Role::Name), Source::Field(field.index()));
    }
    if let Some(field) = &number_field {
        add(Key::Arg(STEP_NUMBER), Source::Field(field.index()));
    }
    for field in metadata.fields() {
        let is_replaced = number_field.is_some() && field.name() == STEP_NUMBER;
        let is_log_metadata = is_from_log(metadata) && field.name().starts_with(LOG_PREFIX);
        if !is_replaced && !is_log_metadata && treatments[field.index()] != Treatment::Skipped {
            add(Key::Arg(field.name()), Source::Field(field.index()));
        }
    }
    if !metadata.is_span() {
        let log_target = metadata.fields().field("log.target").filter(|_| is_from_log(metadata));
        let target = log_target.map_or(Source::Text(metadata.target()), |field| Source::Field(field.index()));
        for (key, source) in [(LEVEL, Source::Text(metadata.level().as_str())), (TARGET, target)] {
            // The program's own field of that name comes first.
            if metadata.fields().field(key).is_none() {
                add(Key::Arg(key), source);
            }
        }
    }
    columns
}
