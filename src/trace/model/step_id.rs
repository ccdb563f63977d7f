//! What identifies a step: its kind and its number.

/// `train 3` is of the kind `train`, and has the number 3. A step that the program did not number has none, though
/// its name ends in its `group_id` or in a label, such as a request's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId<'a> {
    pub kind: &'a str,
    pub number: Option<i64>,
}

/// Starts the last word of a name to say that it is not the program's number, as in `request #3`.
const UNNUMBERED: char = '#';

impl<'a> StepId<'a> {
    /// For a step of which a file holds only the name.
    pub fn parse(name: &'a str) -> Self {
        let (kind, last_word) = name.rsplit_once(' ').unwrap_or(("", name));
        match parse_number(last_word) {
            Some(number) => Self { kind, number: Some(number) },
            None if last_word.starts_with(UNNUMBERED) => Self { kind, number: None },
            None => Self { kind: name, number: None },
        }
    }

    /// The step's `name`, changed if need be so that [`parse`](Self::parse) gives this id back.
    pub fn parsable_name(self, name: &str) -> String {
        if StepId::parse(name) == self {
            return name.into();
        }
        let last_word = match self.number {
            Some(number) => number.to_string(),
            None => {
                let label = name.strip_prefix(self.kind).unwrap_or(name);
                format!("{UNNUMBERED}{}", label.trim_start().replace(' ', "_"))
            }
        };
        if self.kind.is_empty() { last_word } else { format!("{} {last_word}", self.kind) }
    }
}

/// An unsigned number counts by its bits, as it does in a stat.
fn parse_number(word: &str) -> Option<i64> {
    word.parse().ok().or_else(|| word.parse().ok().map(u64::cast_signed))
}

#[cfg(test)]
mod tests {
    use super::StepId;

    #[test]
    fn an_id_survives_in_a_name() {
        for (name, kind, number, parsable) in [
            ("train 3", "train", Some(3), "train 3"),
            ("3", "", Some(3), "3"),
            ("3", "", None, "#3"),
            ("train", "train", Some(3), "train 3"),
            ("warm up", "warm up", None, "warm up"),
            ("layer 2 7", "layer 2", None, "layer 2 #7"),
            ("request order 66", "request", None, "request #order_66"),
            ("train 18446744073709551615", "train", Some(-1), "train 18446744073709551615"),
        ] {
            let id = StepId { kind, number };
            assert_eq!(id.parsable_name(name), parsable);
            assert_eq!(StepId::parse(parsable), id);
        }
    }
}
