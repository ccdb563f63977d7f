//! What the user said of spans and fields by name.

use foldhash::HashMap;

/// The part that a span plays in making steps.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Part {
    #[default]
    Plain,
    Step,
    GlobalStep,
    AsyncStep,
}

/// What a span is entered for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Usage {
    Futures,
    Calls,
}

/// For the spans with one name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Rule {
    pub part: Part,
    /// `None` leaves it to a vote of each call site's spans.
    pub usage: Option<Usage>,
    pub name_field: Option<String>,
    pub number_field: Option<String>,
}

impl Rule {
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        [&self.name_field, &self.number_field].into_iter().filter_map(Option::as_deref)
    }
}

/// What becomes of a field's value. Of several rules for one field, the later variant holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Treatment {
    /// A number is kept, and text only for a capture that asks for its span's level.
    TextOnRequest,
    Kept,
    Masked,
    Skipped,
}

#[derive(Clone, Default)]
pub struct Rules {
    pub spans: HashMap<String, Rule>,
    fields: HashMap<String, Treatment>,
}

impl Rules {
    pub fn of_span(&mut self, name: &str) -> &mut Rule {
        self.spans.entry(name.into()).or_default()
    }

    pub fn treat(&mut self, field: &str, treatment: Treatment) {
        let known = self.fields.entry(field.into()).or_insert(treatment);
        *known = treatment.max(*known);
    }

    /// `rule` is that of the field's span.
    pub fn treatment(&self, field: &str, rule: Option<&Rule>, is_verbose: bool) -> Treatment {
        let written = field.strip_prefix("r#").unwrap_or(field);
        let is_named = rule.is_some_and(|rule| rule.fields().any(|named| named == field));
        let default = if is_verbose && !is_named { Treatment::TextOnRequest } else { Treatment::Kept };
        self.fields.get(written).or(self.fields.get(field)).copied().unwrap_or(default)
    }
}
