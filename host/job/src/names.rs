//! Names in messages: those that there are, and the one that was probably meant.

/// Longer than any key or name. Comparing takes time in proportion to both lengths.
const LONGEST_NAME: usize = 200;

/// Names for a message: `a`, `b`.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// As [`listed`], to end a message about a name that is none of these. It asks whether a near one was meant.
pub fn alternatives<'a>(unknown: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    listed(names.iter().copied()) + &suggestion(unknown, names)
}

/// Adds a suggestion to serde's message about an unknown key or value, which is the only place that has the names.
pub(crate) fn with_suggestion(message: &str) -> String {
    let parts = message.strip_prefix("unknown field `").or_else(|| message.strip_prefix("unknown variant `"));
    match parts.and_then(|rest| rest.rsplit_once("`, expected ")) {
        Some((unknown, expected)) => message.to_owned() + &suggestion(unknown, expected.split('`').skip(1).step_by(2)),
        None => message.to_owned(),
    }
}

/// The end of a message that names the nearest of `names`. It is empty if none is near.
pub(crate) fn suggestion<'a>(unknown: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let plain = |name: &str| name.chars().filter(|c| c.is_alphanumeric()).take(LONGEST_NAME).collect::<String>();
    let given = plain(unknown).to_lowercase();
    let near = names.into_iter().filter_map(|name| {
        let known = plain(name).to_lowercase();
        let edits = strsim::osa_distance(&given, &known);
        (edits <= known.chars().count().div_ceil(4)).then_some((edits, name))
    });
    near.min().map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}
