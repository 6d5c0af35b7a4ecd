//! One operator's history, and the questions that the rules ask of it.

use serde_json::{Value, json};
use weir_checkpoint::{Manifest, StoredTask};
use weir_job::{JobState, Ledger, OperatorAccount, OperatorSample, Sample, StateAccount, Windows};
use weir_records::Timestamp;
use weir_state::{StateSpec, TimeDomain, Usage};

use super::forecast::Limit;
use super::trend::{self, Point};
use super::{Finding, Kind, span};

pub(super) struct Patient<'a> {
    pub id: &'a str,
    pub account: &'a OperatorAccount,
    pub windows: Option<Windows>,
    pub ledger: &'a Ledger,
    pub tasks: &'a [StoredTask],
    /// The last sample of each number of records, the oldest first. There is at least one.
    pub samples: Vec<(&'a Sample, &'a OperatorSample)>,
    limit: Option<&'a Limit>,
}

/// Growth that has gone on from a sample to the last.
pub(super) struct Rise<'a> {
    pub samples: &'a [(&'a Sample, &'a OperatorSample)],
    pub from: u64,
    pub to: u64,
}

impl<'a> Patient<'a> {
    pub fn all(last: &'a Manifest<JobState>, limit: Option<&'a Limit>) -> impl Iterator<Item = Self> {
        let ledger = &last.job.ledger;
        ledger.operators.iter().filter_map(move |(id, account)| {
            let own = ledger.history.iter().rev().map_while(|sample| Some((sample, sample.operators.get(id)?)));
            let mut samples: Vec<_> = own.collect();
            samples.dedup_by_key(|(_, own)| own.records);
            samples.reverse();
            let (tasks, windows) = (last.operators.get(id)?, last.job.windows(id));
            (!samples.is_empty()).then_some(Self { id, account, windows, ledger, tasks, samples, limit })
        })
    }

    pub fn last(&self) -> (&'a Sample, &'a OperatorSample) {
        self.samples[self.samples.len() - 1]
    }

    /// The states that the operator has declared, each with its account.
    pub fn states(&self) -> impl Iterator<Item = (&'a StateSpec, &'a StateAccount)> {
        let specs = self.tasks.iter().take(1).flat_map(|task| &task.saved.states);
        specs.filter(|spec| !spec.name.starts_with('#')).filter_map(|spec| Some((spec, self.state(&spec.name)?)))
    }

    pub fn state(&self, name: &str) -> Option<&'a StateAccount> {
        self.account.states.iter().find(|state| state.name == name)
    }

    pub fn largest_keyed_state(&self) -> Option<&'a StateAccount> {
        let keyed = self.states().filter(|(spec, state)| spec.kind.is_keyed() && state.usage.keys > 0);
        keyed.map(|(_, state)| state).max_by_key(|state| state.usage.live_bytes)
    }

    /// The rise of one of a state's figures by at least `least`, if it is still going on.
    pub fn rise(&self, state: &str, least: u64, figure: impl Fn(Usage) -> f64) -> Option<Rise<'_>> {
        let point = |(_, own): &(_, &OperatorSample)| Point {
            records: own.records as f64,
            value: own.states.get(state).map_or(0.0, |&usage| figure(usage)),
        };
        let points: Vec<_> = self.samples.iter().map(point).collect();
        let start = trend::start_of_rise(&points, least as f64)?;
        let [from, to] = [start, points.len() - 1].map(|at| points[at].value.round() as u64);
        Some(Rise { samples: &self.samples[start..], from, to })
    }

    /// A finding. Growth `since` a sample gets a forecast, where there is a limit.
    pub fn finding(
        &self,
        (kind, state): (Kind, Option<&StateAccount>),
        since: Option<&Sample>,
        summary: String,
        mut evidence: Value,
        fix: String,
    ) -> Finding {
        if let Some(state) = state {
            evidence["usage"] = json!(state.usage);
        }
        let forecast = self.limit.zip(since).and_then(|(limit, since)| limit.forecast(since, self.last().0));
        Finding {
            kind,
            operator: self.id.to_owned(),
            state: state.map(|state| state.name.clone()),
            summary,
            evidence,
            forecast,
            fix,
        }
    }
}

impl Rise<'_> {
    pub fn start(&self) -> &Sample {
        self.samples[0].0
    }

    /// As in `over 50000 records and 2h 5m`.
    pub fn period(&self) -> String {
        format!("over {} records and {}", self.records(), span(self.millis()))
    }

    /// The figures, named for what has risen.
    pub fn evidence(&self, figure: &str) -> Value {
        json!({
            "figure": figure,
            "from": self.from,
            "to": self.to,
            "since_checkpoint": self.start().checkpoint,
            "records": self.records(),
            "seconds": self.millis() as f64 / 1e3,
        })
    }

    fn records(&self) -> u64 {
        self.samples[self.samples.len() - 1].1.records.saturating_sub(self.samples[0].1.records)
    }

    /// Where a clock stood at its start, and where it stands now.
    pub fn span_on(&self, domain: TimeDomain) -> Option<(Timestamp, Timestamp)> {
        let clock = |&(sample, own): &(&Sample, &OperatorSample)| match domain {
            TimeDomain::Event => own.watermark.or(own.newest_event),
            TimeDomain::Processing => Some(sample.time),
        };
        Some((self.samples.iter().find_map(clock)?, clock(self.samples.last()?)?))
    }

    pub fn millis(&self) -> i64 {
        self.samples[self.samples.len() - 1].0.time.0.saturating_sub(self.start().time.0)
    }
}
