//! The keys of the table's rows.
//!
//! A row key is a head, then eight big-endian bytes for windows and pages, then a tag. The head is the user's key or,
//! for a page, the row key of its owner.

use ecow::EcoBytes;

use crate::KeyGroup;

/// What a slot's state belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope<'a> {
    /// A key.
    Key(&'a [u8]),
    /// A key, and a number that tells its windows apart.
    Window(&'a [u8], i64),
    /// The task itself.
    Task,
}

const KEY: u8 = 0;
const WINDOW: u8 = 1;
const PAGE: u8 = 2;
const TASK: u8 = 3;

/// A row key in parts, so that a lookup copies nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Address<'a> {
    pub head: &'a [u8],
    /// Zero where the tag has no number.
    pub number: u64,
    pub tag: u8,
}

impl<'a> Address<'a> {
    pub fn page(owner: &'a [u8], page: u64) -> Self {
        Self { head: owner, number: page, tag: PAGE }
    }

    #[inline]
    pub fn parse(row_key: &'a [u8]) -> Self {
        match (row_key, row_key.split_last_chunk::<9>()) {
            (_, Some((head, &[a, b, c, d, e, f, g, h, tag @ (WINDOW | PAGE)]))) => {
                Self { head, number: u64::from_be_bytes([a, b, c, d, e, f, g, h]), tag }
            }
            ([head @ .., tag], _) => Self { head, number: 0, tag: *tag },
            ([], _) => Scope::Task.into(),
        }
    }

    pub fn to_row_key(self) -> EcoBytes {
        let mut row_key = EcoBytes::new();
        self.write_row_key(&mut row_key);
        row_key
    }

    /// Fills an empty buffer, in place and with no spare capacity.
    #[inline]
    pub fn write_row_key(self, row_key: &mut EcoBytes) {
        if self.row_key_length() > EcoBytes::INLINE_LIMIT {
            *row_key = EcoBytes::with_capacity(self.row_key_length());
        }
        row_key.extend_from_slice(self.head);
        if self.has_number() {
            row_key.extend_from_slice(&self.number.to_be_bytes());
        }
        row_key.push(self.tag);
    }

    #[inline(always)]
    pub fn has_row_key(self, row_key: &[u8]) -> bool {
        row_key.len() == self.row_key_length()
            && row_key.last() == Some(&self.tag)
            && (!self.has_number() || row_key[self.head.len()..].starts_with(&self.number.to_be_bytes()))
            && row_key.starts_with(self.head)
    }

    #[inline]
    fn has_number(self) -> bool {
        matches!(self.tag, WINDOW | PAGE)
    }

    #[inline]
    fn row_key_length(self) -> usize {
        self.head.len() + 8 * usize::from(self.has_number()) + 1
    }

    #[inline]
    pub fn group(self) -> KeyGroup {
        match self.tag {
            PAGE => Self::parse(self.head).group(),
            TASK => KeyGroup::TASK,
            _ => KeyGroup::of(self.head),
        }
    }

    #[inline]
    pub fn is_page(row_key: &[u8]) -> bool {
        row_key.last() == Some(&PAGE)
    }

    /// What the row's state belongs to, unless the row is a page.
    pub fn scope(self) -> Option<Scope<'a>> {
        match self.tag {
            KEY => Some(Scope::Key(self.head)),
            WINDOW => Some(Scope::Window(self.head, self.number.cast_signed())),
            TASK => Some(Scope::Task),
            _ => None,
        }
    }
}

impl<'a> From<Scope<'a>> for Address<'a> {
    #[inline]
    fn from(scope: Scope<'a>) -> Self {
        match scope {
            Scope::Key(key) => Self { head: key, number: 0, tag: KEY },
            Scope::Window(key, window) => Self { head: key, number: window.cast_unsigned(), tag: WINDOW },
            Scope::Task => Self { head: &[], number: 0, tag: TASK },
        }
    }
}
