//! One task's way into one output.

use std::borrow::Cow;
use std::sync::Arc;

use weir_connectors::kafka::TopicWriter;
use weir_connectors::{SealedFile, Writer};
use weir_records::{CsvEncoder, Field, JsonEncoder, Scalar, Table};

use super::Shared;
use crate::Result;
use crate::accounts::{TaskMeter, timed};
use crate::plan::{Output, Stream};

/// Rows wait until there are this many bytes of them or the step ends, where nobody can see them any sooner.
const GATHERED_BYTES: usize = 32 << 10;

pub(super) struct Sink {
    pub name: String,
    pub from: Stream,
    shared: Arc<Shared>,
    meter: Arc<TaskMeter>,
    encoder: JsonEncoder,
    target: Target,
    buffer: Vec<u8>,
    /// Whether rows show only once a checkpoint has committed them.
    is_folder: bool,
}

enum Target {
    Lines(Writer),
    Csv(Writer, CsvEncoder),
    Messages(TopicWriter),
}

impl Sink {
    /// The sink for an output, if that is one of this stage's.
    pub fn new(shared: &Arc<Shared>, output: &Output, stage: usize, task: usize) -> Option<Self> {
        let fields = match output.from {
            Stream::Output { stage: owner, .. } if owner == stage => shared.job.fields_of(output.from),
            Stream::Late(owner) if owner == stage => &[Field::required("", Scalar::Json)],
            _ => return None,
        };
        let (name, mut encoder) = (output.name.clone(), JsonEncoder::new(fields));
        let rows_to = |writer: Writer| match &output.csv {
            Some(csv) => Target::Csv(writer.with_csv_header(csv.header()), csv.clone()),
            None => Target::Lines(writer),
        };
        let to_folder = shared.folders.writer(&name, task);
        let is_folder = to_folder.is_some();
        let target = if let Some(writer) = shared.topics.writer(output, task) {
            Target::Messages(writer)
        } else if let Some(writer) = to_folder {
            rows_to(writer)
        } else if let Some(capture) = shared.environment.capture.clone() {
            let name = name.clone();
            Target::Lines(Writer::calling(move |lines| capture(&name, lines)))
        } else {
            if shared.job.outputs.iter().filter(|output| output.is_stdout()).count() > 1 {
                encoder = JsonEncoder::labelled(fields, &name);
            }
            rows_to(shared.environment.stdout.writer())
        };
        Some(Self {
            name,
            from: output.from,
            shared: Arc::clone(shared),
            meter: Arc::clone(&shared.meters.stages[stage].tasks[task]),
            encoder,
            target,
            buffer: Vec::new(),
            is_folder,
        })
    }

    pub async fn write_rows(&mut self, table: &Table) -> Result<()> {
        match &self.target {
            Target::Lines(_) => self.encoder.encode(table, &mut self.buffer),
            Target::Csv(_, csv) => csv.encode(table, &mut self.buffer),
            Target::Messages(writer) => writer.encode(&self.encoder, table, &mut self.buffer),
        }
        self.write_if_due().await
    }

    /// Writes rows that are JSON already.
    pub async fn write_payloads(&mut self, payloads: impl Iterator<Item = Cow<'_, [u8]>>) -> Result<()> {
        for json in payloads {
            match &self.target {
                Target::Lines(_) => self.encoder.encode_payload(&json, &mut self.buffer),
                Target::Csv(..) => unreachable!("only rows with named fields are planned as CSV"),
                Target::Messages(writer) => writer.encode_value(&json, &mut self.buffer),
            }
        }
        self.write_if_due().await
    }

    /// Ends the file that holds all that was written since the last checkpoint, if there is one.
    pub fn seal(&mut self, checkpoint: u64) -> Option<SealedFile> {
        match &mut self.target {
            Target::Lines(writer) | Target::Csv(writer, _) => writer.seal(checkpoint),
            Target::Messages(writer) => writer.seal(checkpoint),
        }
    }

    async fn write_if_due(&mut self) -> Result<()> {
        if self.is_folder && self.buffer.len() < GATHERED_BYTES { Ok(()) } else { self.flush().await }
    }

    /// Writes the rows that have been gathered.
    pub async fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        if !matches!(&self.target, Target::Messages(writer) if !writer.uses_disk()) {
            self.shared.spend_disk(self.buffer.len())?;
        }
        let blocked = &self.meter.blocked_nanos;
        match &mut self.target {
            Target::Lines(writer) | Target::Csv(writer, _) => timed(blocked, writer.write(&self.buffer)).await?,
            Target::Messages(writer) => timed(blocked, writer.write(&self.buffer)).await?,
        }
        self.buffer.clear();
        self.buffer.shrink_to(4 << 20);
        Ok(())
    }
}
