//! Visits to every key of a state, which a broadcast record has asked for.

use weir_state::{KeyScan, Scope, StateId};

use super::records::table_for_guest;
use super::{Operator, callback_failed};
use crate::bindings::weir::operator::types as wit;
use crate::host::Call;
use crate::instance::{Export, Fault};
use crate::{Batch, Effects, Error, Origin};

pub(super) struct Visit {
    state: StateId,
    input: usize,
    cause: wit::Table,
    origin: Origin,
    scan: Option<KeyScan>,
    /// Keys that the scan has given, and the guest has yet to see.
    keys: Vec<Vec<u8>>,
}

impl Operator {
    /// Whether a broadcast record has asked for a visit to the keys since the operator was started.
    pub fn has_visited_keys(&self) -> bool {
        self.has_visited_keys
    }

    /// Notes the visits that the first row of the batch has just asked for.
    pub(super) fn queue_visits(&mut self, batch: &Batch<'_>) {
        for state in std::mem::take(&mut self.instance.session_mut().transaction.visits) {
            let (cause, origin) =
                (table_for_guest(batch, &batch.rows[..1]), batch.origin(batch.rows[0], self.watermark));
            self.has_visited_keys = true;
            self.visits.push_back(Visit { state, input: batch.input, cause, origin, scan: None, keys: Vec::new() });
        }
    }

    /// Runs the next transaction of the visits, if any remain.
    pub(super) async fn continue_visits(&mut self) -> Result<Option<Effects>, Error> {
        while let Some(mut visit) = self.visits.pop_front() {
            if visit.keys.is_empty() {
                let mut scan = visit.scan.take().map_or_else(|| self.store_mut().scan_keys(visit.state), Ok)?;
                let keys = self.store().next_keys(&mut scan, self.settings.batch_rows)?;
                visit.keys = keys.into_iter().map(|stored| stored.key).collect();
                visit.scan = Some(scan);
            }
            let keys = visit.keys.len().min(self.pace);
            if keys == 0 {
                continue;
            }
            let attempt = self.begin(keys).await?;
            let effects = match self.call_on_keys(&visit, keys).await {
                Ok(()) => Some(self.commit(&attempt, keys)?),
                Err(fault) => match self.roll_back(&attempt, keys, fault)? {
                    None => None,
                    Some(fault) => {
                        let key = String::from_utf8_lossy(&visit.keys[0]);
                        return Err(callback_failed(format!("the visit to key `{key}`"), &fault));
                    }
                },
            };
            visit.keys.drain(..if effects.is_some() { keys } else { 0 });
            self.visits.push_front(visit);
            if effects.is_some() {
                return Ok(effects);
            }
        }
        Ok(None)
    }

    async fn call_on_keys(&mut self, visit: &Visit, keys: usize) -> Result<(), Fault> {
        let session = self.instance.session_mut();
        let mut slots = Vec::new();
        for slot in session.store.open_slots(visit.keys[..keys].iter().map(|key| Scope::Key(key)))? {
            slots.extend((!session.store.is_empty(visit.state, slot)?).then_some(slot));
        }
        if slots.is_empty() {
            return Ok(());
        }
        session.call = Call { origins: vec![visit.origin; slots.len()].into(), slots, ..Call::default() };
        self.instance.call(Export::OnKeys { input: visit.input, cause: &visit.cause }).await
    }
}
