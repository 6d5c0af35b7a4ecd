//! Keys, from the fields that make them.

use std::borrow::Cow;

use crate::encode::append_plain;
use crate::text::append_json_string;
use crate::{Column, Scalar};

/// The key of each row: one field's text, or a JSON array of several fields' texts.
///
/// # Panics
/// If `parts` is empty.
pub fn key_column<'a>(parts: &[&'a Column]) -> Cow<'a, Column> {
    if let [only] = parts
        && only.scalar() == Scalar::Text
    {
        return Cow::Borrowed(only);
    }
    let rows = parts[0].rows();
    let (mut keys, mut part_text) = (Column::with_capacity(Scalar::Text, rows, 16 * rows), Vec::new());
    for row in 0..rows {
        keys.push_with(|key| match parts {
            [only] => append_plain(key, only, row),
            _ => {
                for (position, part) in parts.iter().enumerate() {
                    key.push(if position == 0 { b'[' } else { b',' });
                    part_text.clear();
                    append_plain(&mut part_text, part, row);
                    append_json_string(key, &part_text);
                }
                key.push(b']');
            }
        });
    }
    Cow::Owned(keys)
}
