//! The aggregate that several test operators use.

use weir_sdk::{Aggregate, Row};

#[derive(Row, Default)]
pub struct Mean {
    sum: i64,
    count: i64,
}

impl Aggregate for Mean {
    type Input = i64;
    type Output = i64;

    fn add(&mut self, input: i64) {
        self.merge(Self { sum: input, count: 1 });
    }

    fn merge(&mut self, other: Self) {
        (self.sum, self.count) = (self.sum + other.sum, self.count + other.count);
    }

    fn result(self) -> i64 {
        self.sum / self.count
    }
}
