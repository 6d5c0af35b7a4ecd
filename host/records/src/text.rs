//! Small operations on text that several formats share.

use std::fmt::{self, Write};
use std::ops::Range;

/// Shows untrusted text on a terminal: control characters are escaped, so they cannot move the cursor or forge a line.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders { write!(f, "{}", c.escape_default()) } else { f.write_char(c) }
        })
    }
}

/// The start of a value, for an error message.
pub(crate) fn excerpt(bytes: &[u8]) -> String {
    const LONGEST: usize = 60;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST)]);
    format!("{}{}", Printable(&text), if bytes.len() > LONGEST { "…" } else { "" })
}

/// Appends `source[span]`. A short span is copied as one fixed-size block and then trimmed, which is several times
/// faster than a call to `memcpy`.
#[inline(always)]
pub(crate) fn append_span(out: &mut Vec<u8>, source: &[u8], span: Range<usize>) {
    match source[span.start..].first_chunk::<32>() {
        Some(block) if span.len() <= block.len() => {
            let end = out.len() + span.len();
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[span]),
    }
}

/// Whether a JSON string cannot hold this byte as it is.
#[inline]
pub(crate) fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// Appends UTF-8 as a JSON string.
pub(crate) fn append_json_string(out: &mut Vec<u8>, text: &[u8]) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("writing to memory cannot fail");
}
