//! Transactions of timers, and of the windows that they close.

use std::collections::HashMap;
use std::sync::Arc;

use weir_records::Timestamp;
use weir_state::{Clocks, DueTimer, Slot, StateId, StateKind, TimeDomain};

use super::{Operator, callback_failed};
use crate::host::Call;
use crate::instance::{Export, Fault};
use crate::windows::{Merge, Windowing};
use crate::{Effects, Error, Origin};

const MOST_REARMS: u32 = 100;

/// Where the firing of timers stands.
#[derive(Default)]
pub(super) struct Firing {
    pub is_event_pass_due: bool,
    has_checked_clock: bool,
    /// The domain of the pass that is under way, and the time up to which it fires.
    pass: Option<(TimeDomain, Timestamp)>,
    /// The timers that bring this pass no nearer to its end, by key and time, and how many such led to each.
    rearms: HashMap<(Vec<u8>, Timestamp), u32>,
    has_fired_in_drain: bool,
}

impl Operator {
    /// Moves the watermark on, if this one is later. Follow it with [`Self::fire_timers`].
    pub fn advance_watermark(&mut self, watermark: Timestamp) {
        if watermark > self.watermark {
            self.watermark = watermark;
            self.store_mut().advance(Clocks { watermark, ..Clocks::START });
            self.timers.is_event_pass_due = true;
        }
    }

    /// Whether the final watermark has fired a timer or a window, whose result more input would make partial.
    pub fn has_fired_in_drain(&self) -> bool {
        self.timers.has_fired_in_drain
    }

    /// Fires one round of the timers that are due, at most one for each key, as one transaction. Call it until it
    /// gives `None`, after each batch, after each watermark and at [`Self::next_wake`]. It then does the store's
    /// upkeep.
    pub async fn fire_timers(&mut self) -> Result<Option<Effects>, Error> {
        while let Some((domain, until)) = self.timers.pass.or_else(|| self.next_pass()) {
            self.timers.pass = Some((domain, until));
            let pace = self.pace;
            let attempt = self.begin(pace).await?;
            let due = self.store_mut().take_due_timers(domain, until, pace)?;
            let Some(&first) = due.first() else {
                self.timers.pass = None;
                self.timers.rearms = HashMap::new();
                continue;
            };
            let settings = Arc::clone(&self.settings);
            let outcome = match &settings.windowing {
                Some(windowing) => self.close_windows(windowing, &due).await,
                None => self.call_on_timers(domain, &due).await,
            };
            let Err(fault) = outcome else {
                self.count_rearms(until, &due)?;
                self.timers.has_fired_in_drain |= until == Timestamp::MAX;
                return self.commit(&attempt, due.len()).map(Some);
            };
            let key = String::from_utf8_lossy(self.store().key(first.slot)).into_owned();
            if let Some(fault) = self.roll_back(&attempt, due.len(), fault)? {
                let what = if first.timer.window.is_some() { "window due" } else { "timer" };
                return Err(callback_failed(format!("the {what} at {} of key `{key}`", first.timer.time), &fault));
            }
        }
        self.timers.has_checked_clock = false;
        self.store_mut().maintain()?;
        Ok(None)
    }

    fn next_pass(&mut self) -> Option<(TimeDomain, Timestamp)> {
        if std::mem::take(&mut self.timers.is_event_pass_due) {
            return Some((TimeDomain::Event, self.watermark));
        }
        // Once only, or a timer that keeps setting itself again could keep records waiting for ever.
        if std::mem::replace(&mut self.timers.has_checked_clock, true) {
            return None;
        }
        // A timer fires when its millisecond is over.
        let until = self.read_clock().plus(-1);
        let bound = self.store().next_timer_bound(TimeDomain::Processing)?;
        (bound <= until).then_some((TimeDomain::Processing, until))
    }

    /// What the output of a timer or a window at `time` inherits.
    fn timer_origin(&self, domain: TimeDomain, time: Timestamp) -> Origin {
        match domain {
            TimeDomain::Event => Origin { row: None, time, watermark: time.plus(-1) },
            TimeDomain::Processing => {
                Origin { row: None, time: Timestamp::MIN, watermark: self.store().clocks().watermark }
            }
        }
    }

    async fn call_on_timers(&mut self, domain: TimeDomain, due: &[DueTimer]) -> Result<(), Fault> {
        let origins = due.iter().map(|due| self.timer_origin(domain, due.timer.time)).collect();
        let (slots, times): (Vec<_>, Vec<_>) = due.iter().map(|due| (due.slot, due.timer.time)).unzip();
        let session = self.instance.session_mut();
        if domain == TimeDomain::Event && session.store.has_event_time_ttl() {
            due.iter().for_each(|due| session.store.note_timer_time(due.slot, due.timer.time));
        }
        session.transaction.firing = self.timers.pass;
        session.call = Call { slots, origins, firing: Some((times, self.watermark)), ..Call::default() };
        self.instance.call(Export::OnTimers(domain)).await
    }

    /// Stops a key whose timers would keep a pass from ending: by setting one that is no later than the one that
    /// fires, or by setting one after another beyond all the input while that drains.
    fn count_rearms(&mut self, until: Timestamp, due: &[DueTimer]) -> Result<(), Error> {
        let (session, rearms) = (self.instance.session(), &mut self.timers.rearms);
        let key = |fired: &DueTimer| session.store.key(fired.slot).to_vec();
        let mut chain_of =
            |fired| if rearms.is_empty() { None } else { rearms.remove(&(key(fired), fired.timer.time)) };
        let chains: Vec<_> = due.iter().map(&mut chain_of).collect();
        for &(slot, time) in &session.transaction.rearmed {
            let (fired, chain) = (&due[slot as usize], chains[slot as usize].unwrap_or(0) + 1);
            let circumstance = if until == Timestamp::MAX && fired.timer.time > session.store.clocks().newest_event {
                "past the newest event time while the input drains"
            } else if time <= fired.timer.time {
                "each no later than the last"
            } else if chain > 1 {
                // A step forward does not end the chain, or two timers could set each other for ever.
                rearms.insert((key(fired), time), chain - 1);
                continue;
            } else {
                continue;
            };
            if chain == MOST_REARMS {
                return Err(Error::EndlessTimers {
                    key: String::from_utf8_lossy(&key(fired)).into_owned(),
                    circumstance,
                });
            }
            rearms.insert((key(fired), time), chain);
        }
        Ok(())
    }

    async fn close_windows(&mut self, windowing: &Windowing, due: &[DueTimer]) -> Result<(), Fault> {
        let windows = windowing.resolve(self.store_mut(), due)?;
        let firing = windows
            .iter()
            .filter(|window| window.fires)
            .map(|window| (window.slot, window.bounds, self.timer_origin(windowing.domain, window.bounds[1].plus(-1))));
        let firing: Vec<_> = firing.collect();
        self.call_on_windows(&firing, Some(windowing.domain)).await?;
        windows.iter().filter(|window| window.closes).for_each(|window| self.clear_window(window.slot));
        Ok(())
    }

    /// Fires those of the windows in which the guest has stored anything. Count windows have no `domain`.
    pub(super) async fn call_on_windows(
        &mut self,
        windows: &[(Slot, [Timestamp; 2], Origin)],
        domain: Option<TimeDomain>,
    ) -> Result<(), Fault> {
        let session = self.instance.session_mut();
        let filled: Vec<_> = windows.iter().filter(|(slot, ..)| !session.store.is_vacant(*slot)).collect();
        let call = Call {
            slots: filled.iter().map(|window| window.0).collect(),
            windows: filled.iter().map(|window| window.1).collect(),
            origins: filled.iter().map(|window| window.2).collect(),
            firing: domain.map(|_| (filled.iter().map(|window| window.1[1].plus(-1)).collect(), self.watermark)),
            is_broadcast: false,
        };
        if call.slots.is_empty() {
            return Ok(());
        }
        if domain == Some(TimeDomain::Event) && session.store.has_event_time_ttl() {
            call.slots
                .iter()
                .zip(&*call.origins)
                .for_each(|(&slot, origin)| session.store.note_timer_time(slot, origin.time));
        }
        session.call = call;
        self.instance.call(Export::OnWindows).await
    }

    pub(super) fn clear_window(&mut self, slot: Slot) {
        let session = self.instance.session_mut();
        (0..session.descriptor.states.len()).for_each(|state| session.store.clear(StateId(state as u32), slot));
    }

    /// Moves the state of one session into another: lists are joined, and the guest folds the rest.
    pub(super) async fn merge_windows(&mut self, Merge { target, source, newest }: Merge) -> Result<(), Fault> {
        // What is moved is stamped anew, and under a TTL on event time must not come out older than it was.
        self.store_mut().note_event_time(target, newest);
        let descriptor = Arc::clone(&self.instance.session().descriptor);
        for (state, spec) in (0..).map(StateId).zip(&descriptor.states).filter(|(_, spec)| spec.kind.is_keyed()) {
            let store = self.store_mut();
            if spec.kind == StateKind::List {
                store.list_for_each(state, source, |store, element| store.list_append(state, target, element))?;
            } else if let Some(mut value) = store.value_get(state, source) {
                if let Some(so_far) = store.value_get(state, target) {
                    value = self.instance.merge(state.0, &so_far, &value).await?;
                }
                self.store_mut().value_set(state, target, &value);
            }
        }
        self.clear_window(source);
        Ok(())
    }
}
