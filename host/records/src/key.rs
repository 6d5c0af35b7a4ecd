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
    let mut keys = Column::new(Scalar::Text);
    let (mut key, mut part_text) = (Vec::new(), Vec::new());
    for row in 0..parts[0].rows() {
        key.clear();
        if let [only] = parts {
            append_plain(&mut key, only, row);
        } else {
            for part in parts {
                key.push(if key.is_empty() { b'[' } else { b',' });
                part_text.clear();
                append_plain(&mut part_text, part, row);
                append_json_string(&mut key, &part_text);
            }
            key.push(b']');
        }
        keys.push(&key);
    }
    Cow::Owned(keys)
}
