//! Which rows the database may hold that the table lacks. A key that is seen for the first time then needs no read.

/// How many bits of one word stand for a row.
const BITS_PER_ROW: u64 = 3;

pub(super) enum Evicted {
    /// The table holds every row.
    Nothing,
    /// A Bloom filter of the rows' hashes.
    These { words: Vec<u64>, set_bits: usize },
    /// After a restore, or once the filter has filled up.
    Anything,
}

impl Evicted {
    /// Notes that a row has left the table. The first makes a filter of `filter_bytes`.
    pub fn add(&mut self, hash: u32, filter_bytes: usize) {
        if matches!(self, Self::Nothing) {
            *self = Self::These { words: vec![0; filter_bytes / 8 + 1], set_bits: 0 };
        }
        let Self::These { words, set_bits } = self else { return };
        let (at, bits) = locate(hash, words.len());
        *set_bits += (bits & !words[at]).count_ones() as usize;
        words[at] |= bits;
        // With seven bits in eight set, it rules out too little to be worth its memory.
        if *set_bits > words.len() * 56 {
            *self = Self::Anything;
        }
    }

    #[inline]
    pub fn may_include(&self, hash: u32) -> bool {
        match self {
            Self::Nothing => false,
            Self::These { words, .. } => {
                let (at, bits) = locate(hash, words.len());
                words[at] & bits == bits
            }
            Self::Anything => true,
        }
    }
}

/// The word for a hash, and its bits there.
#[inline]
fn locate(hash: u32, words: usize) -> (usize, u64) {
    let mixed = u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (1..=BITS_PER_ROW).fold(0, |bits, nth| bits | 1 << (mixed >> (64 - 6 * nth) & 63));
    (((u64::from(hash) * words as u64) >> 32) as usize, bits)
}
