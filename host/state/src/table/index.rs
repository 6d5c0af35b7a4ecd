//! From a row key's hash to its row: open addressing with linear probing.
//!
//! A general hash map hides where it will look. This one can be asked, so a whole batch's cache misses overlap.

const MIN_BUCKETS: usize = 16;

#[derive(Clone, Copy, Default)]
struct Bucket {
    hash: u32,
    /// The row plus one, or zero in a free bucket.
    row: u32,
}

pub(super) struct Index {
    /// A power of two of them.
    buckets: Vec<Bucket>,
    len: usize,
}

impl Default for Index {
    fn default() -> Self {
        Self { buckets: vec![Bucket::default(); MIN_BUCKETS], len: 0 }
    }
}

impl Index {
    /// Reads the bucket where a search for `hash` starts, to bring it into the cache.
    #[inline]
    pub fn touch(&self, hash: u32) -> u32 {
        self.buckets[self.home(hash)].row
    }

    /// The first row with this hash that `is_match` accepts.
    #[inline(always)]
    pub fn find(&self, hash: u32, is_match: impl Fn(usize) -> bool) -> Option<usize> {
        self.position(hash, is_match).ok().map(|at| self.buckets[at].row as usize - 1)
    }

    #[inline]
    pub fn insert(&mut self, hash: u32, row: usize) {
        self.len += 1;
        if self.len * 4 > self.buckets.len() * 3 {
            self.resize(self.buckets.len() * 2);
        }
        self.place(Bucket { hash, row: row as u32 + 1 });
    }

    /// Notes that the row with this hash has moved.
    pub fn relocate(&mut self, hash: u32, from: usize, to: usize) {
        let at = self.position(hash, |row| row == from).expect("every row is indexed");
        self.buckets[at].row = to as u32 + 1;
    }

    pub fn remove(&mut self, hash: u32, row: usize) {
        let mask = self.buckets.len() - 1;
        let mut hole = self.position(hash, |found| found == row).expect("every row is indexed");
        let mut at = (hole + 1) & mask;
        // Later entries of the run move back, so that no search stops early and no tombstone is needed.
        while self.buckets[at].row != 0 {
            if at.wrapping_sub(self.home(self.buckets[at].hash)) & mask >= at.wrapping_sub(hole) & mask {
                self.buckets[hole] = self.buckets[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        self.buckets[hole] = Bucket::default();
        self.len -= 1;
        if self.len * 8 < self.buckets.len() && self.buckets.len() > MIN_BUCKETS {
            self.resize(self.buckets.len() / 2);
        }
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.buckets[..])
    }

    #[inline]
    fn home(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    /// The matching bucket, or else the free one that ends the search.
    #[inline]
    fn position(&self, hash: u32, is_match: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mut at = self.home(hash);
        loop {
            let bucket = self.buckets[at];
            if bucket.row == 0 {
                return Err(at);
            }
            if bucket.hash == hash && is_match(bucket.row as usize - 1) {
                return Ok(at);
            }
            at = (at + 1) & (self.buckets.len() - 1);
        }
    }

    #[inline]
    fn place(&mut self, bucket: Bucket) {
        let (Ok(free) | Err(free)) = self.position(bucket.hash, |_| false);
        self.buckets[free] = bucket;
    }

    #[cold]
    fn resize(&mut self, buckets: usize) {
        let old = std::mem::replace(&mut self.buckets, vec![Bucket::default(); buckets]);
        old.into_iter().filter(|bucket| bucket.row != 0).for_each(|bucket| self.place(bucket));
    }
}
