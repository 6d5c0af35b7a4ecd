//! Map keys in the order of their bytes, compared a word at a time where that decides.

use std::cmp::Ordering;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SortKey<'a> {
    /// The first eight bytes as a big-endian number, filled up with zeros.
    prefix: u64,
    bytes: &'a [u8],
}

impl<'a> SortKey<'a> {
    #[inline(always)]
    pub fn of(key: &'a [u8]) -> Self {
        Self::at_start_of(key, key.len())
    }

    /// The first `length` of `bytes`. What follows a short key lets it be read as one word.
    #[inline(always)]
    pub fn at_start_of(bytes: &'a [u8], length: usize) -> Self {
        let key = &bytes[..length];
        let prefix = match bytes.first_chunk() {
            Some(&word) => u64::from_be_bytes(word) & !u64::MAX.unbounded_shr(8 * length.min(8) as u32),
            None => key.iter().zip((0..8).rev()).fold(0, |word, (&byte, place)| word | u64::from(byte) << (8 * place)),
        };
        Self { prefix, bytes: key }
    }
}

impl Ord for SortKey<'_> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        let (left, right) = (self.bytes, other.bytes);
        self.prefix.cmp(&other.prefix).then_with(|| {
            if left.len().min(right.len()) <= 8 { left.len().cmp(&right.len()) } else { left[8..].cmp(&right[8..]) }
        })
    }
}

impl PartialOrd for SortKey<'_> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
