//! What an operator's function can see and do.

use std::cell::{Cell, OnceCell, RefCell, RefMut};
use std::fmt::Display;
use std::str::FromStr;

use crate::bindings::weir::operator::types::{Column, Field, Table};
use crate::bindings::weir::operator::{call, output, state};
use crate::cache::{self, Cache};
use crate::dispatch::Registry;
use crate::row::{span, u32_at};
use crate::scalar::width;
use crate::state::Declared;
use crate::{Error, Result, Row, TimeDomain, Timestamp, Window, bail};

/// Rows go to the host when this many are waiting.
const MOST_PENDING_ROWS: usize = 8192;

/// A row type that [`operator!`](crate::operator) lists among its outputs.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an output", note = "list it under `outputs` in `operator!`")]
pub trait Output {
    #[doc(hidden)]
    const POSITION: usize;
}

/// The current record, timer or window: its key and time, and the way to emit rows and set timers.
pub struct Context {
    registry: &'static Registry,
    row: Cell<usize>,
    /// The current row's slot, if it has a key.
    slot: Cell<Option<u32>>,
    keys: OnceCell<(Vec<u8>, String)>,
    times: OnceCell<Vec<u8>>,
    watermarks: OnceCell<Vec<u8>>,
    windows: OnceCell<Vec<u8>>,
    cache: RefCell<Cache>,
    outputs: RefCell<Vec<Pending>>,
}

/// Rows that have not gone to the host yet.
#[derive(Default)]
struct Pending {
    columns: Vec<Column>,
    origins: Vec<u8>,
}

impl Context {
    /// The key. One of several fields is a JSON array of their texts. It is empty where there is no key.
    #[inline]
    pub fn key(&self) -> &str {
        let Some(slot) = self.slot.get() else { return "" };
        let (ends, text) = self.keys.get_or_init(|| {
            let keys = call::keys();
            (keys.ends, String::from_utf8(keys.data).expect("keys are text"))
        });
        &text[span(ends, slot as usize)]
    }

    /// The record's event time, the timer's time or the window's last millisecond. It fails where there is none.
    #[inline]
    pub fn time(&self) -> Result<Timestamp> {
        time_at(self.times.get_or_init(call::times), self.row.get())
            .ok_or_else(|| Error::new("there is no event time here; name the input's `time` field in the job file"))
    }

    /// The watermark, once there is one. A record whose time is at or before it is late.
    #[inline]
    pub fn watermark(&self) -> Option<Timestamp> {
        time_at(self.watermarks.get_or_init(call::watermarks), self.row.get())
    }

    /// The window that the record is being added to. It fails in an operator that has no `on_window`.
    pub fn window(&self) -> Result<Window> {
        let bounds = self.windows.get_or_init(call::windows).as_chunks().0;
        match self.slot.get().and_then(|slot| bounds.get(2 * slot as usize..)) {
            Some(&[start, end, ..]) => {
                Ok(Window { start: Timestamp(i64::from_le_bytes(start)), end: Timestamp(i64::from_le_bytes(end)) })
            }
            _ => bail!("there is no window here"),
        }
    }

    /// The processing time. It stands still during a batch.
    pub fn now(&self) -> Timestamp {
        Timestamp(call::now())
    }

    /// This task's number, from 0.
    pub fn task(&self) -> u32 {
        call::task().0
    }

    /// How many tasks run the operator.
    pub fn parallelism(&self) -> u32 {
        call::task().1
    }

    /// A value from the operator's `config` table in the job file, if it is set. It fails if the value is no `T`.
    pub fn config<T: FromStr<Err: Display>>(&self, name: &'static str) -> Result<Option<T>> {
        let mut known = self.registry.config.borrow_mut();
        let text = known.entry(name).or_insert_with(|| call::config(name));
        let parse = |text: &str| text.parse().map_err(|cause| Error::new(format_args!("config `{name}`: {cause}")));
        text.as_deref().map(parse).transpose()
    }

    /// Emits a row on the output that has its type. The row inherits the current time and watermark.
    #[inline]
    pub fn emit<'a, R: Row<'a> + Output>(&self, row: R) -> Result<()> {
        let pending = &mut self.outputs.borrow_mut()[R::POSITION];
        if pending.origins.is_empty() {
            pending.start(self.registry.descriptor.outputs[R::POSITION].fields.len());
        }
        row.write(&mut pending.columns)
            .inspect_err(|_| pending.drop_partial_row(&self.registry.descriptor.outputs[R::POSITION].fields))?;
        pending.origins.extend_from_slice(&(self.row.get() as u32).to_le_bytes());
        if pending.origins.len() == 4 * MOST_PENDING_ROWS {
            pending.flush(R::POSITION);
        }
        Ok(())
    }

    /// Asks for `on_timer` for this key once the domain's clock reaches `time`. Setting a timer twice sets it once.
    #[inline]
    pub fn register_timer(&self, domain: TimeDomain, time: Timestamp) -> Result<()> {
        self.cache().set_timer(true, domain, self.timer_slot()?, time);
        Ok(())
    }

    /// Removes a timer of this key, if it is there.
    #[inline]
    pub fn delete_timer(&self, domain: TimeDomain, time: Timestamp) -> Result<()> {
        self.cache().set_timer(false, domain, self.timer_slot()?, time);
        Ok(())
    }

    /// While handling a broadcast record, has the input's visitor called for every key that holds `keyed_state`. The
    /// visit comes before the next record.
    pub fn visit_keys(&self, keyed_state: &impl Declared) -> Result<()> {
        state::visit_keys(self.registry.state(keyed_state.name())?.0);
        Ok(())
    }

    pub(crate) fn new(registry: &'static Registry) -> Self {
        let (row, slot, keys, times, watermarks, windows) = Default::default();
        let cache = RefCell::new(Cache::new(registry.descriptor.states.len()));
        let outputs = RefCell::new(registry.descriptor.outputs.iter().map(|_| Pending::default()).collect());
        Self { registry, row, slot, keys, times, watermarks, windows, cache, outputs }
    }

    /// Moves to a row, whose slot is in `slots` or, without them, is the row's own number.
    #[inline]
    pub(crate) fn enter(&self, row: usize, slots: Option<&[u8]>) {
        self.row.set(row);
        self.slot.set(match slots {
            Some([]) => None,
            Some(slots) => Some(u32_at(slots, row)),
            None => Some(row as u32),
        });
    }

    pub(crate) fn finish(&self) {
        self.cache().flush();
        self.outputs.borrow_mut().iter_mut().enumerate().for_each(|(position, pending)| pending.flush(position));
    }

    #[inline]
    pub(crate) fn cache(&self) -> RefMut<'_, Cache> {
        self.cache.borrow_mut()
    }

    /// The cell of a state that the current row may use.
    #[inline]
    pub(crate) fn cell(&self, name: &'static str) -> Result<cache::Cell> {
        match (self.registry.state(name)?, self.slot.get()) {
            ((state, false), _) => Ok(cache::Cell { state, slot: 0 }),
            ((state, true), Some(slot)) => Ok(cache::Cell { state, slot }),
            _ => bail!("state `{name}` is keyed, but there is no key here"),
        }
    }

    #[inline]
    fn timer_slot(&self) -> Result<u32> {
        if !self.registry.handles_timers {
            bail!("a timer was set, but `operator!` has no `on_timer`");
        }
        self.slot.get().ok_or_else(|| Error::new("a timer belongs to a key, but there is no key here"))
    }
}

impl Pending {
    #[cold]
    fn start(&mut self, fields: usize) {
        // Room for a usual batch, as growing a buffer means copying it.
        let buffer = || Vec::with_capacity(16 << 10);
        self.columns.clear();
        self.columns.resize_with(fields, || Column { present: Vec::new(), ends: Vec::new(), data: buffer() });
        self.origins = buffer();
    }

    /// Takes back the fields of a row that could not be written whole, as the operator may carry on.
    #[cold]
    fn drop_partial_row(&mut self, fields: &[Field]) {
        let rows = self.origins.len() / 4;
        for (column, field) in self.columns.iter_mut().zip(fields) {
            let end_of_last = || rows.checked_sub(1).map_or(0, |last| span(&column.ends, last).end);
            let bytes = width(field.type_).map_or_else(end_of_last, |width| rows * width);
            column.data.truncate(bytes);
            column.ends.truncate(4 * rows);
            column.present.truncate(rows);
        }
    }

    fn flush(&mut self, position: usize) {
        let Self { columns, origins } = std::mem::take(self);
        if !origins.is_empty() {
            output::emit(position as u32, &Table { rows: origins.len() as u32 / 4, columns }, &origins);
        }
    }
}

#[inline]
fn time_at(times: &[u8], row: usize) -> Option<Timestamp> {
    Some(Timestamp(i64::from_le_bytes(times.as_chunks().0[row]))).filter(|time| time.0 != i64::MIN)
}
