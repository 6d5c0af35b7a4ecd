//! Transactions of records.

use std::sync::Arc;

use weir_records::{Column, Scalar, Timestamp};
use weir_state::{Clocks, Scope, Slot};

use super::{Operator, callback_failed};
use crate::bindings::weir::operator::types as wit;
use crate::host::Call;
use crate::instance::{Export, Fault};
use crate::windows::{Assignment, Windowing};
use crate::{Batch, Effects, Error, Origin, Rejected};

/// A transaction that did not go through.
struct Setback {
    fault: Fault,
    /// What failed, if it was not the handling of a record.
    callback: Option<&'static str>,
}

impl<F: Into<Fault>> From<F> for Setback {
    fn from(fault: F) -> Self {
        Self { fault: fault.into(), callback: None }
    }
}

/// A transaction that is ready to commit.
#[derive(Default)]
struct Handled {
    records: usize,
    late: Vec<u32>,
}

impl Operator {
    /// Handles some of the batch's rows as one transaction, and takes them off the batch. Call it until it gives
    /// `None`.
    ///
    /// A record that fails is narrowed down and comes back alone, as [`Effects::rejected`]. The operator can go on.
    pub async fn process(&mut self, batch: &mut Batch<'_>) -> Result<Option<Effects>, Error> {
        self.check(batch)?;
        if let Some(effects) = self.continue_visits().await? {
            return Ok(Some(effects));
        }
        while !batch.rows.is_empty() {
            let rows = &batch.rows[..batch.rows.len().min(self.pace)];
            let attempt = self.begin(rows.len()).await?;
            let Setback { fault, callback } = match self.handle(batch, rows).await {
                Ok(Handled { records, late }) => {
                    let effects = self.commit(&attempt, records)?;
                    let newest_event = rows[..records].iter().filter_map(|&row| batch.times.get(row as usize)).max();
                    self.store_mut()
                        .advance(Clocks { newest_event: *newest_event.unwrap_or(&Timestamp::MIN), ..Clocks::START });
                    self.queue_visits(batch);
                    batch.rows = &batch.rows[records..];
                    return Ok(Some(Effects { late, ..effects }));
                }
                Err(setback) => setback,
            };
            match (self.roll_back(&attempt, rows.len(), fault)?, callback) {
                (None, _) => {}
                (Some(fault), Some(callback)) => {
                    let key = batch.keys.map(|keys| String::from_utf8_lossy(keys.value(rows[0] as usize)));
                    return Err(callback_failed(format!("{callback} of key `{}`", key.unwrap_or_default()), &fault));
                }
                (Some(Fault::Exhausted(limit)), None) => return Err(Error::RecordExhausts { row: rows[0], limit }),
                (Some(fault), None) => {
                    batch.rows = &batch.rows[1..];
                    let rejected = Rejected { row: rows[0], cause: fault.to_string() };
                    return Ok(Some(Effects { rejected: Some(rejected), ..Effects::default() }));
                }
            }
        }
        Ok(None)
    }

    fn check(&self, batch: &Batch<'_>) -> Result<(), Error> {
        let descriptor = &self.instance.session().descriptor;
        let input = descriptor.inputs.get(batch.input).ok_or(Error::InvalidBatch("there is no such input"))?;
        let types = batch.columns.iter().map(|column| column.scalar());
        if !types.eq(input.fields.iter().map(|field| field.scalar)) {
            return Err(Error::InvalidBatch("its columns are not those of the input's fields"));
        }
        match batch.keys {
            Some(keys) if keys.scalar() != Scalar::Text => Err(Error::InvalidBatch("keys are text")),
            Some(_) if input.broadcast => Err(Error::InvalidBatch("a broadcast input has no keys")),
            None if descriptor.windowed && !input.broadcast => Err(Error::InvalidBatch("windows need keys")),
            _ => Ok(()),
        }
    }

    async fn handle(&mut self, batch: &Batch<'_>, rows: &[u32]) -> Result<Handled, Setback> {
        let origins: Arc<[Origin]> = rows.iter().map(|&row| batch.origin(row, self.watermark)).collect();
        let settings = Arc::clone(&self.settings);
        let slots = match (batch.keys, &settings.windowing) {
            (Some(keys), Some(windowing)) => return self.handle_in_windows(batch, keys, &origins, windowing).await,
            (Some(keys), None) => {
                self.store_mut().open_slots(rows.iter().map(|&row| Scope::Key(keys.value(row as usize))))?
            }
            (None, _) => Vec::new(),
        };
        self.call_process(batch, rows, origins, &slots, &[]).await?;
        if rows.len() > 1 && !self.instance.session().transaction.visits.is_empty() {
            // A visit belongs between its record and the next, so that record is narrowed down like one that fails.
            return Err(Fault::Guest { row: None, message: String::new() }.into());
        }
        Ok(Handled { records: rows.len(), late: Vec::new() })
    }

    async fn handle_in_windows(
        &mut self,
        batch: &Batch<'_>,
        keys: &Column,
        origins: &[Origin],
        windowing: &Windowing,
    ) -> Result<Handled, Setback> {
        let (watermark, most_rows) = (self.watermark, self.settings.batch_rows);
        let Assignment { records, late, members, merges, complete, has_overdue_timer } =
            windowing.assign(self.store_mut(), keys, origins, watermark, most_rows)?;
        for merge in merges {
            let merged = self.merge_windows(merge).await;
            merged.map_err(|fault| Setback { fault, callback: Some("merging the sessions") })?;
        }
        if !members.is_empty() {
            let member_origins: Arc<[Origin]> = members.iter().map(|member| origins[member.record]).collect();
            let rows: Vec<u32> = member_origins.iter().filter_map(|origin| origin.row).collect();
            let (slots, bounds): (Vec<_>, Vec<_>) = members.iter().map(|member| (member.slot, member.bounds)).unzip();
            self.call_process(batch, &rows, member_origins, &slots, &bounds).await.map_err(|fault| match fault {
                Fault::Guest { row, message } => {
                    Fault::Guest { row: row.and_then(|row| Some(members.get(row as usize)?.record as u32)), message }
                }
                other => other,
            })?;
        }
        let complete: Vec<_> =
            complete.into_iter().map(|member| (member.slot, member.bounds, origins[member.record])).collect();
        let fired = self.call_on_windows(&complete, None).await;
        fired.map_err(|fault| Setback { fault, callback: Some("a window") })?;
        complete.iter().for_each(|&(slot, ..)| self.clear_window(slot));
        self.timers.is_event_pass_due |= has_overdue_timer;
        Ok(Handled { records, late })
    }

    /// `slots` and `bounds` have an item for each row, or none.
    async fn call_process(
        &mut self,
        batch: &Batch<'_>,
        rows: &[u32],
        origins: Arc<[Origin]>,
        slots: &[Slot],
        bounds: &[[Timestamp; 2]],
    ) -> Result<(), Fault> {
        let session = self.instance.session_mut();
        if session.store.has_event_time_ttl() {
            slots.iter().zip(&*origins).for_each(|(&slot, origin)| session.store.note_event_time(slot, origin.time));
        }
        let mut call =
            Call { origins, is_broadcast: session.descriptor.inputs[batch.input].broadcast, ..Call::default() };
        // The guest's slots are numbered without the gaps that the host's own leave.
        let mut numbers = vec![u32::MAX; session.store.slot_count()];
        call.slots.reserve(numbers.len());
        let number_of = |(row, &slot): (usize, &Slot)| {
            let number = &mut numbers[slot.index()];
            if *number == u32::MAX {
                *number = call.slots.len() as u32;
                call.slots.push(slot);
                call.windows.extend(bounds.get(row));
            }
            number.to_le_bytes()
        };
        let guest_slots: Vec<_> = slots.iter().enumerate().map(number_of).collect();
        session.call = call;
        let records = table_for_guest(batch, rows);
        self.instance
            .call(Export::Process { input: batch.input, records: &records, slots: guest_slots.as_flattened() })
            .await
    }
}

pub(super) fn table_for_guest(batch: &Batch<'_>, rows: &[u32]) -> wit::Table {
    let column = |column: &&Column| {
        let [present, ends, data] = column.take(rows).into_buffers();
        wit::Column { present, ends, data }
    };
    wit::Table { rows: rows.len() as u32, columns: batch.columns.iter().map(column).collect() }
}
