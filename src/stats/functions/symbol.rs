//! Takes demangled Rust names apart, in the legacy spelling and in v0's.

/// What may stand before the path of a type.
const TYPE_PREFIXES: [&str; 8] = ["<", "&", "[", "(", "*const ", "*mut ", "mut ", "dyn "];

/// The name without generic arguments, so `<a::T<b::U> as c::V>::f::<d::W>` gives `<a::T as c::V>::f`.
pub fn without_arguments(name: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0_usize;
    let mut previous = ' ';
    for (position, character) in name.char_indices() {
        let is_impl = name[position..].starts_with("<impl ");
        let follows_name = previous.is_alphanumeric() || matches!(previous, '_' | ':' | '}');
        match character {
            '<' if depth > 0 || (follows_name && !is_impl) => depth += 1,
            // The other is the arrow of a function's type.
            '>' if depth > 0 && previous != '-' => depth -= 1,
            _ if depth > 0 => {}
            _ => plain.push(character),
        }
        if depth == 1 && plain.ends_with("::") {
            plain.truncate(plain.len() - "::".len());
        }
        previous = character;
    }
    plain
}

/// The crates that may define the function: that of its path, or those of its type and its trait. A C or C++ name has
/// none.
pub fn crates_of(name: &str) -> Vec<String> {
    let plain = without_arguments(name);
    if !plain.starts_with('<') {
        // Only C++ spells out a function's parameters.
        let has_parameters = plain.trim_end_matches(" const").ends_with(')');
        return first_segment(&plain).filter(|_| !has_parameters).map(String::from).into_iter().collect();
    }
    let mut crates = Vec::new();
    for path in [plain.split(" as ").next(), plain.rsplit_once(" as ").map(|(_, path)| path)] {
        crates.extend(path.and_then(first_segment).map(String::from));
    }
    if crates.is_empty() {
        // Only the standard library gives methods to primitive types, as in `<[T]>::sort`.
        crates.push("core".into());
    }
    crates
}

fn first_segment(mut path: &str) -> Option<&str> {
    while let Some(rest) = TYPE_PREFIXES.iter().find_map(|prefix| path.strip_prefix(prefix)) {
        path = rest;
    }
    let (segment, _) = path.split_once("::")?;
    let is_identifier = !segment.is_empty() && segment.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    is_identifier.then_some(segment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_belongs_to_its_path_type_or_trait_and_never_to_its_arguments() {
        let cases: [(&str, &[&str]); 15] = [
            ("app::parse::{{closure}}", &["app"]),
            ("app::parse::<regex::Regex>::{closure#0}", &["app"]),
            ("core::ptr::drop_in_place<app::Table>", &["core"]),
            ("core::ptr::drop_in_place::<fn() -> app::Table>", &["core"]),
            ("app::_::<impl serde::Serialize for app::Row>::serialize", &["app"]),
            ("<app::Row as serde::Serialize>::serialize", &["app", "serde"]),
            ("<alloc::vec::Vec<<app::A as app::B>::C> as core::ops::Drop>::drop", &["alloc", "core"]),
            ("<&mut app::Reader as std::io::Read>::read", &["app", "std"]),
            ("<<a::T as b::U>::V as c::W>::f", &["a", "c"]),
            ("<F as app::Handler>::call", &["app"]),
            ("<app::Table<u8>>::build", &["app"]),
            ("<[app::Row]>::sort", &["app"]),
            ("<str>::trim", &["core"]),
            ("Eigen::internal::gemm<float>(long, float*)", &[]),
            ("_ZN5Eigen4gemmEv", &[]),
        ];
        for (name, crates) in cases {
            assert_eq!(crates_of(name), crates, "{name}");
        }
    }
}
