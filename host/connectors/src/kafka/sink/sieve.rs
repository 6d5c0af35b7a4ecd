//! Finds the messages that a topic refuses, so that only those are left out.
//!
//! One refusal fails a whole transaction. So transactions are halved until one fails with a single message.

use super::frames::Frame;

/// The search within one checkpoint's output. Until a refusal, it lets everything through in whole pieces.
#[derive(Default)]
pub(super) struct Sieve {
    /// How many messages a transaction may take, once there has been a refusal.
    most: Option<usize>,
    /// How many have been sent that the topic is not known to take, and where the last of them ends.
    sent: usize,
    sent_to: u64,
    /// What is unpublished up to here has been refused.
    refused_to: u64,
}

impl Sieve {
    pub fn is_searching(&self) -> bool {
        self.most.is_some()
    }

    /// Notes that a transaction begins.
    pub fn begin(&mut self) {
        self.sent = 0;
    }

    /// Takes the next piece off whole frames: all of them, or one during a search.
    pub fn split_off<'a>(&self, frames: &mut &'a [u8]) -> &'a [u8] {
        let all = *frames;
        if !self.is_searching() || Frame::split_off(frames).is_none() {
            *frames = &[];
        }
        &all[..all.len() - frames.len()]
    }

    /// Whether to send the piece that ends at `end`.
    pub fn admit(&mut self, end: u64) -> bool {
        let is_admitted = end > self.refused_to;
        if is_admitted {
            (self.sent, self.sent_to) = (self.sent + 1, end);
        }
        is_admitted
    }

    /// Whether the transaction must end here.
    pub fn is_full(&self) -> bool {
        self.most.is_some_and(|most| self.sent >= most)
    }

    /// Notes that the topic has taken all that was sent.
    pub fn widen(&mut self) {
        (self.most, self.sent) = (self.most.map(|most| most.saturating_mul(2)), 0);
    }

    /// Notes a refusal, and says whether one of the output's messages can be its cause.
    pub fn narrow(&mut self) -> bool {
        match (self.most, self.sent) {
            (None, _) => self.most = Some(usize::MAX),
            (_, 0) => return false,
            (_, 1) => (self.most, self.refused_to) = (Some(1), self.sent_to),
            (_, sent) => self.most = Some(sent / 2),
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_refused_messages_are_left_out_wherever_they_are() {
        for refused in 0..1_u32 << 8 {
            let is_refused = |end: &u64| (refused >> (*end - 1)) & 1 == 1;
            let (mut sieve, mut published, mut reached) = (Sieve::default(), Vec::<u64>::new(), 0);
            while reached < 8 {
                let (mut sent, mut end) = (Vec::new(), reached);
                sieve.begin();
                while end < 8 && !sieve.is_full() {
                    end += 1;
                    sent.extend(sieve.admit(end).then_some(end));
                }
                if sent.iter().any(is_refused) {
                    assert!(sieve.narrow());
                } else {
                    sieve.widen();
                    published.append(&mut sent);
                    reached = end;
                }
            }
            assert_eq!(published, (1..=8).filter(|end| !is_refused(end)).collect::<Vec<u64>>());
        }
    }
}
