//! An operator at work: one transaction after another, each as large as the guest can manage.

mod records;
mod timers;
mod visits;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use weir_records::Timestamp;
use weir_state::{Clocks, Store, TimeDomain};

use crate::host::{Call, Session};
use crate::instance::{Export, Fault, Instance};
use crate::sandbox::Mark;
use crate::{Blueprint, Descriptor, Effects, Error, LogLine, Origin, Settings};

/// Tells the processing time.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// The wall clock.
pub fn system_clock() -> Clock {
    Arc::new(|| Timestamp(SystemTime::UNIX_EPOCH.elapsed().map_or(0, Timestamp::millis_in)))
}

/// A transaction of several rows gets the limits divided by this, so that finding one row that spins or floods does
/// not take the whole limit again and again.
const SHARE_OF_SEVERAL_ROWS: u32 = 10;
/// Nothing is known yet of what a row costs, so transactions start small.
const FIRST_ROWS: usize = 128;

/// One task of an operator: a guest, its state and its timers.
///
/// Dropping one of its futures before it is done leaves the operator unusable.
pub struct Operator {
    instance: Instance,
    settings: Arc<Settings>,
    clock: Clock,
    /// Unlike the store's, this may be the final watermark.
    watermark: Timestamp,
    /// The most rows for the next transaction.
    pace: usize,
    timers: timers::Firing,
    visits: VecDeque<visits::Visit>,
    has_visited_keys: bool,
}

/// A transaction that has begun.
struct Attempt {
    is_instance_new: bool,
    allowed_time: Duration,
    log: Mark,
}

impl Operator {
    /// An operator over a store that was opened or restored with [`Blueprint::states`].
    ///
    /// # Panics
    /// If the store has other states.
    pub fn start(blueprint: &Blueprint, store: Store, clock: Clock) -> Self {
        assert_eq!(store.specs(), blueprint.states(), "the store has the blueprint's states");
        let (component, settings) = (&blueprint.component.0, Arc::clone(&blueprint.settings));
        let watermark = store.clocks().watermark;
        let session = Session::new(store, Arc::clone(&component.descriptor), Arc::clone(&settings));
        Self {
            instance: Instance::new(&component.linked, Arc::clone(&settings), session),
            pace: FIRST_ROWS.min(settings.batch_rows),
            settings,
            clock,
            watermark,
            timers: timers::Firing::default(),
            visits: VecDeque::new(),
            has_visited_keys: false,
        }
    }

    /// The same task with other code or settings, between transactions. The state stays where it is.
    ///
    /// # Panics
    /// If the blueprint has other states.
    pub fn replaced(self, blueprint: &Blueprint) -> Self {
        Self::start(blueprint, self.instance.into_session().store, self.clock)
    }

    /// What the component says about itself.
    pub fn descriptor(&self) -> &Descriptor {
        &self.instance.session().descriptor
    }

    /// How the job runs it.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The operator's state.
    pub fn store(&self) -> &Store {
        &self.instance.session().store
    }

    /// The operator's state, to take a snapshot of once a batch and its timers are done.
    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.instance.session_mut().store
    }

    /// The operator's watermark.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// The lines that the guest has logged since this was last called.
    pub fn take_log(&mut self) -> Vec<LogLine> {
        self.instance.session().log.take(self.store().clocks().now)
    }

    /// The processing time at which [`Self::fire_timers`] should next be called, if no record comes first.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let timer = self.store().next_timer_bound(TimeDomain::Processing).map(|time| time.plus(1));
        timer.into_iter().chain(self.store().next_upkeep()).min()
    }

    /// Tells the guest that its store has been restored. Call it before the first record.
    pub async fn notify_restored(&mut self) -> Result<Effects, Error> {
        self.run_hook(|| Export::OnRestore, "on-restore").await
    }

    /// Tells the guest that the input has drained. Call it once the final watermark's timers have fired.
    pub async fn finish(&mut self) -> Result<Effects, Error> {
        self.run_hook(|| Export::OnFinish, "on-finish").await
    }

    async fn run_hook(&mut self, export: fn() -> Export<'static>, name: &str) -> Result<Effects, Error> {
        loop {
            let attempt = self.begin(1).await?;
            let origin = Origin { row: None, time: Timestamp::MIN, watermark: self.store().clocks().watermark };
            self.instance.session_mut().call = Call { origins: Arc::new([origin]), ..Call::default() };
            match self.instance.call(export()).await {
                Ok(()) => return self.commit(&attempt, 0),
                Err(fault) => {
                    if let Some(fault) = self.roll_back(&attempt, 1, fault)? {
                        return Err(callback_failed(name.to_owned(), &fault));
                    }
                }
            }
        }
    }

    /// Brings the store's processing time up to date, and gives it.
    pub fn read_clock(&mut self) -> Timestamp {
        let now = (self.clock)();
        self.store_mut().advance(Clocks { now, ..Clocks::START });
        self.store().clocks().now
    }

    /// Starts a transaction of at most `rows` rows.
    async fn begin(&mut self, rows: usize) -> Result<Attempt, Error> {
        let share = if rows > 1 { SHARE_OF_SEVERAL_ROWS } else { 1 };
        let allowed_time = self.settings.limits.time / share;
        let prepared = self.instance.prepare(allowed_time).await;
        let is_instance_new = prepared.map_err(|fault| callback_failed("starting the operator".to_owned(), &fault))?;
        self.read_clock();
        let session = self.instance.session_mut();
        session.begin(self.settings.limits.growth_bytes / share as usize);
        Ok(Attempt { is_instance_new, allowed_time, log: session.log.mark() })
    }

    /// Commits a transaction of `rows` rows, and sets the pace by how near it came to its limits.
    fn commit(&mut self, attempt: &Attempt, rows: usize) -> Result<Effects, Error> {
        let time_used = attempt.allowed_time - self.instance.time_left();
        let session = self.instance.session_mut();
        let load = (time_used.as_secs_f64() / self.settings.limits.time.as_secs_f64())
            .max(session.growth_bytes() as f64 / self.settings.limits.growth_bytes as f64)
            * f64::from(SHARE_OF_SEVERAL_ROWS);
        if load > 0.5 {
            self.pace = (self.pace.min(rows) / 2).max(1);
        } else if load < 0.25 {
            self.pace = self.pace.max(2 * rows).min(self.settings.batch_rows);
        }
        session.store.commit()?;
        let emitted = std::mem::take(&mut session.transaction.emitted);
        self.renew_instance_if_due();
        Ok(Effects { emitted, ..Effects::default() })
    }

    fn renew_instance_if_due(&mut self) {
        if self.instance.is_alive() && (!self.settings.reuses_instance || self.instance.is_bloated()) {
            self.instance.discard();
        }
    }

    /// Undoes a transaction of `rows` rows. It gives the fault back only once one row has failed alone and with
    /// the whole of each limit; and, as a trap may be due to what earlier calls left in memory, has trapped in a new
    /// instance. Until then it slows the pace, and the caller tries again.
    fn roll_back(&mut self, attempt: &Attempt, rows: usize, fault: Fault) -> Result<Option<Fault>, Error> {
        self.store_mut().rollback();
        let was_alone = rows == 1 && attempt.allowed_time == self.settings.limits.time;
        self.renew_instance_if_due();
        self.pace = match fault {
            Fault::State(error) => return Err(error.into()),
            _ if was_alone && (attempt.is_instance_new || self.instance.is_alive()) => return Ok(Some(fault)),
            Fault::Guest { row: Some(row), .. } if (row as usize) < rows => row as usize,
            _ => rows / 2,
        }
        .max(1);
        self.instance.session().log.rewind(&attempt.log);
        Ok(None)
    }
}

fn callback_failed(callback: String, fault: &Fault) -> Error {
    let limit = match *fault {
        Fault::Exhausted(limit) => Some(limit),
        _ => None,
    };
    Error::Callback { callback, cause: fault.to_string(), limit }
}
