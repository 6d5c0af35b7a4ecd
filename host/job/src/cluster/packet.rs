//! Packets: the rows of one edge for one task, as they cross the network. They are never stored.
//!
//! A packet is a series of packed items: a header, the split's name and partition, then each row's time, watermark and
//! line, the records as read and as JSON where the job may write them out, and three buffers for each column, keys
//! first.

use std::borrow::Cow;

use weir_connectors::Place;
use weir_operator::Batch;
use weir_records::{Column, Field, Scalar, Table, Timestamp};
use weir_state::packed;

use super::Outlet;
use crate::engine::exchange::{Records, Routes};
use crate::engine::provenance::Provenance;
use crate::file::LatePolicy;
use crate::plan::Stage;
use crate::{BadRecord, Error, Job, Result};

/// Where some rows come from, for the task that may have to name one or write it out.
pub(super) struct Sources<'a, 'b> {
    /// The file or the topic.
    pub split: &'a str,
    pub partition: Option<i32>,
    /// Each row's line or offset there, or nothing.
    pub lines: &'a [u64],
    /// A row as it was read.
    pub record: &'a dyn Fn(u32) -> Cow<'b, [u8]>,
    /// A row as a JSON object.
    pub json: &'a dyn Fn(u32) -> Cow<'b, [u8]>,
}

/// Sends each task its rows of one edge.
pub(super) fn send(
    job: &Job,
    (stage, edge, routes): (usize, usize, &Routes),
    records: &Records,
    sources: &Sources<'_, '_>,
    outlet: &mut dyn Outlet,
) -> Result<()> {
    let (plan, mut packet) = (&job.stages[stage].edges[edge], Vec::new());
    for task in (0..job.parallelism).filter(|&task| !routes.rows_of(task).is_empty()) {
        if packet.is_empty() || !plan.is_broadcast {
            packet.clear();
            write(job, &job.stages[stage], &routes.batch(plan, edge, records, task), sources, &mut packet);
        }
        outlet.packet(stage, task, &packet).map_err(Error::Outlet)?;
    }
    Ok(())
}

fn write(job: &Job, stage: &Stage, batch: &Batch<'_>, sources: &Sources<'_, '_>, out: &mut Vec<u8>) {
    let header = [batch.input, job.parallelism, batch.rows.len()].map(|number| (number as u32).to_le_bytes());
    packed::put(out, header.as_flattened());
    packed::put(out, sources.split.as_bytes());
    packed::put(out, sources.partition.map(i32::to_le_bytes).as_slice().as_flattened());
    put_words(out, batch.rows, batch.times, |time| time.0.to_le_bytes());
    put_words(out, batch.rows, batch.watermarks, |time| time.0.to_le_bytes());
    put_words(out, batch.rows, sources.lines, |line| line.to_le_bytes());
    for (is_needed, text_of) in [(job.sets_aside(), sources.record), (stage.late == LatePolicy::Output, sources.json)] {
        let mut texts = Vec::new();
        if is_needed {
            batch.rows.iter().for_each(|&row| packed::put(&mut texts, &text_of(row)));
        }
        packed::put(out, &texts);
    }
    for column in batch.keys.iter().chain(&batch.columns) {
        column.take(batch.rows).into_buffers().iter().for_each(|buffer| packed::put(out, buffer));
    }
}

fn put_words<T: Copy>(out: &mut Vec<u8>, rows: &[u32], values: &[T], word: impl Fn(T) -> [u8; 8]) {
    let rows = if values.is_empty() { &[] } else { rows };
    let words: Vec<_> = rows.iter().map(|&row| word(values[row as usize])).collect();
    packed::put(out, words.as_flattened());
}

/// A packet that has arrived.
pub(super) struct Packet<'a> {
    stage: &'a Stage,
    edge: usize,
    split: &'a [u8],
    partition: Option<i32>,
    times: Vec<Timestamp>,
    watermarks: Vec<Timestamp>,
    lines: &'a [[u8; 8]],
    records: Vec<&'a [u8]>,
    pub json: Vec<&'a [u8]>,
    keys: Option<Column>,
    table: Table,
    rows: Vec<u32>,
}

impl<'a> Packet<'a> {
    pub fn read(job: &Job, stage: &'a Stage, mut bytes: &'a [u8]) -> Result<Self> {
        let damaged = || Error::Refused(format!("operator `{}` has been sent a packet of another job", stage.id));
        let mut next = || packed::take(&mut bytes).ok_or_else(damaged);
        let header = <[[u8; 4]; 3]>::try_from(next()?.as_chunks().0).map_err(|_| damaged())?;
        let [edge, parallelism, rows] = header.map(|number| u32::from_le_bytes(number) as usize);
        if parallelism != job.parallelism {
            return Err(Error::Refused(format!(
                "operator `{}` has {} tasks, but its input has {parallelism}; all parts of a job need the same \
                 parallelism",
                stage.id, job.parallelism
            )));
        }
        let as_times = |words: &[u8]| words.as_chunks().0.iter().map(|&at| Timestamp(i64::from_le_bytes(at))).collect();
        let (split, partition) = (next()?, next()?.try_into().ok().map(i32::from_le_bytes));
        let (times, watermarks, lines) = (as_times(next()?), as_times(next()?), next()?.as_chunks().0);
        let (records, json) = (packed::items(next()?).collect(), packed::items(next()?).collect());
        let mut column = |field: &Field| {
            let buffers = [next()?, next()?, next()?].map(<[u8]>::to_vec);
            Column::from_buffers(field, rows, buffers).map_err(|_| damaged())
        };
        let is_keyed = !stage.edges.get(edge).ok_or_else(damaged)?.key_columns.is_empty();
        let keys = is_keyed.then(|| column(&Field::required("", Scalar::Text))).transpose()?;
        let columns = stage.blueprint.descriptor().inputs[edge].fields.iter().map(column).collect::<Result<_>>()?;
        let (table, rows) = (Table::new(rows, columns), (0..rows as u32).collect());
        Ok(Self { stage, edge, split, partition, times, watermarks, lines, records, json, keys, table, rows })
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch {
            input: self.edge,
            columns: self.table.columns().iter().collect(),
            keys: self.keys.as_ref(),
            times: &self.times,
            watermarks: &self.watermarks,
            rows: &self.rows,
        }
    }

    /// The place of a row that an input has sent.
    pub fn place(&self, row: u32) -> Option<Place> {
        let number = u64::from_le_bytes(*self.lines.get(row as usize)?);
        let name = String::from_utf8_lossy(self.split).into_owned();
        Some(match self.partition {
            Some(partition) => Place::Message { topic: name, partition, offset: number },
            None => Place::Line { file: name, line: number },
        })
    }

    /// In a job with no dead letters records are not sent whole, so this shows the fields that the operator reads.
    pub fn bad_record(&self, row: u32, cause: String) -> BadRecord {
        let fields = &self.stage.blueprint.descriptor().inputs[self.edge].fields;
        let own_fields = || Provenance::Upstream { fields, table: &self.table, orders: &[] }.json(row).into_owned();
        let record = self.records.get(row as usize).map_or_else(own_fields, |record| record.to_vec());
        let operator = Some(self.stage.id.clone());
        BadRecord { place: self.place(row), operator, field: None, cause, record, help: BadRecord::MEND }
    }
}
