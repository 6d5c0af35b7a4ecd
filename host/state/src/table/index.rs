//! From a hash to a number, such as a key's row: open addressing with linear probing.
//!
//! A general hash map hides where it will look. This one can be asked, so a whole batch's cache misses overlap.

const MIN_BUCKETS: usize = 8;
/// Up to this many buckets, speed matters more than size.
const FEW_BUCKETS: usize = 1 << 13;

#[derive(Clone, Copy, Default)]
struct Bucket {
    hash: u32,
    /// The number plus one, or zero in a free bucket.
    number: u32,
}

/// A free bucket, where a search has ended.
pub(crate) struct Vacancy(usize);

pub(crate) struct Index {
    /// A search starts at the hash's top bits, so growing reads and writes them in order.
    buckets: Vec<Bucket>,
    len: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); MIN_BUCKETS], len: 0 }
    }
}

impl Index {
    /// Reads the first few buckets of a search for `hash`, to bring them into the cache.
    #[inline]
    pub fn touch(&self, hash: u32) -> u32 {
        let home = self.home(hash);
        self.buckets[home].number ^ self.buckets[(home + 4).min(self.buckets.len() - 1)].number
    }

    /// The first number with this hash that `is_match` accepts.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_match: impl Fn(usize) -> bool) -> Result<usize, Vacancy> {
        self.position(hash, is_match).map(|at| self.buckets[at].number as usize - 1)
    }

    /// Fills the vacancy that the last search for this hash has given.
    #[inline]
    pub fn insert(&mut self, vacancy: Vacancy, hash: u32, number: usize) {
        self.buckets[vacancy.0] = Bucket { hash, number: number as u32 + 1 };
        self.len += 1;
        if self.is_crowded_by(self.len) {
            self.resize(self.len);
        }
    }

    /// Makes room for this many more entries at once.
    pub fn reserve(&mut self, more: usize) {
        if self.is_crowded_by(self.len + more) {
            self.resize(self.len + more);
        }
    }

    /// Changes the number of an entry.
    pub fn renumber(&mut self, hash: u32, from: usize, to: usize) {
        let at = self.position_of(hash, from);
        self.buckets[at].number = to as u32 + 1;
    }

    pub fn remove(&mut self, hash: u32, number: usize) {
        let buckets = self.buckets.len();
        let distance = |from: usize, to: usize| if from <= to { to - from } else { to + buckets - from };
        let mut hole = self.position_of(hash, number);
        let mut at = self.after(hole);
        // Later entries of the run move back, so that no search stops early and no tombstone is needed.
        while self.buckets[at].number != 0 {
            if distance(self.home(self.buckets[at].hash), at) >= distance(hole, at) {
                self.buckets[hole] = self.buckets[at];
                hole = at;
            }
            at = self.after(at);
        }
        self.buckets[hole] = Bucket::default();
        self.len -= 1;
        if self.len * 16 < buckets && buckets > MIN_BUCKETS {
            self.resize(self.len);
        }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline]
    fn after(&self, at: usize) -> usize {
        if at + 1 < self.buckets.len() { at + 1 } else { 0 }
    }

    #[inline(always)]
    fn position(&self, hash: u32, is_match: impl Fn(usize) -> bool) -> Result<usize, Vacancy> {
        let mut at = self.home(hash);
        loop {
            let bucket = self.buckets[at];
            if bucket.number == 0 {
                return Err(Vacancy(at));
            }
            if bucket.hash == hash && is_match(bucket.number as usize - 1) {
                return Ok(at);
            }
            at = self.after(at);
        }
    }

    fn position_of(&self, hash: u32, number: usize) -> usize {
        self.position(hash, |found| found == number).ok().expect("the entry has been inserted")
    }

    #[inline]
    fn is_crowded_by(&self, entries: usize) -> bool {
        let buckets = self.buckets.len();
        entries > if buckets < FEW_BUCKETS { buckets / 2 } else { buckets / 4 * 3 }
    }

    /// A small index is left a third full. A large one grows by two fifths, and takes 11 to 15 bytes an entry.
    #[cold]
    fn resize(&mut self, entries: usize) {
        let buckets = (3 * entries).clamp(MIN_BUCKETS, FEW_BUCKETS).max(entries * 15 / 8);
        let old = std::mem::replace(&mut self.buckets, vec![Bucket::default(); buckets]);
        for bucket in old.into_iter().filter(|bucket| bucket.number != 0) {
            let (Ok(free) | Err(Vacancy(free))) = self.position(bucket.hash, |_| false);
            self.buckets[free] = bucket;
        }
    }
}
