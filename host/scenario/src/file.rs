//! The scenario file.

use std::collections::BTreeMap;
use std::fs::File;
use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::{Spanned, Value};
use weir_connectors::{FormatName, ReadOptions, Source, SourceEvent, StreamSource};
use weir_job::{Document, Job, JobFile, alternatives, listed, parse_duration};
use weir_records::{TimeParser, Timestamp};

use crate::{Scenario, json};

const MOST_FILE_BYTES: usize = 16 << 20;

type Problem = String;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioTable {
    job: Option<PathBuf>,
    parallelism: Option<NonZero<usize>>,
    clock: Option<Spanned<Value>>,
    step: Vec<Spanned<StepTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct StepTable {
    send: Option<Value>,
    send_file: Option<Value>,
    watermark: Option<Value>,
    advance: Option<String>,
    restart: bool,
    finish: bool,
    expect: Option<Value>,
    state: BTreeMap<String, Value>,
    rejects: Vec<String>,
    logs: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Step {
    pub span: Range<usize>,
    pub action: Action,
    /// Each output's rows, in canonical form. As with inputs, no name stands for the job's only one.
    pub rows: Vec<(String, Vec<String>)>,
    /// Each state's whole content, in canonical form.
    pub state: Vec<(String, String)>,
    /// A part of each bad record's message.
    pub rejects: Vec<String>,
    /// Parts of lines in the log.
    pub logs: Vec<String>,
}

#[derive(Clone)]
pub(crate) enum Action {
    Nothing,
    /// `name` is what messages call the records.
    Send {
        input: String,
        name: String,
        records: Vec<u8>,
    },
    Watermark(Timestamp),
    Advance(i64),
    Restart,
    Finish,
}

pub(crate) async fn read(document: Document) -> weir_job::Result<Scenario> {
    let table: ScenarioTable = document.parse()?;
    let clock = table.clock.map(|clock| time(clock.as_ref()).map_err(|problem| document.error(clock.span(), problem)));
    let (mut steps, count) = (Vec::new(), table.step.len());
    if count == 0 {
        return Err(document.error(0..0, "the scenario has no [[step]]"));
    }
    for (number, step) in (1..).zip(table.step) {
        let span = step.span();
        let step = read_step(&document, number, step.into_inner(), span.clone()).await;
        let step = step.and_then(|step| match step.action {
            Action::Finish if number < count => Err("`finish` ends the job, so it comes last".to_owned()),
            Action::Finish if !step.state.is_empty() => Err("`state` cannot be read once the job has ended".to_owned()),
            _ => Ok(step),
        });
        steps.push(step.map_err(|problem| document.error(span, problem))?);
    }
    // A scenario in a `tests` folder finds the job above it.
    let usual = ["job.toml", "../job.toml"].map(|path| document.resolve(path.as_ref()));
    let usual = usual.iter().find(|path| path.exists()).unwrap_or(&usual[0]).clone();
    let job = JobFile::open(&table.job.map_or(usual, |path| document.resolve(&path)))?;
    let clock = clock.transpose()?.unwrap_or(Timestamp(0));
    Ok(Scenario { document, job, parallelism: table.parallelism, clock, steps })
}

async fn read_step(document: &Document, number: usize, table: StepTable, span: Range<usize>) -> Result<Step, Problem> {
    let mut actions = Vec::new();
    for (input, records) in table.send.into_iter().flat_map(by_name) {
        actions.push(Action::Send { input, name: format!("step {number}"), records: lines(&records)?.into_bytes() });
    }
    for (input, path) in table.send_file.into_iter().flat_map(by_name) {
        let path = document.resolve(path.as_str().ok_or("`send-file` takes a path in quotes")?.as_ref());
        actions.push(Action::Send { input, records: read_records(&path).await?, name: path.display().to_string() });
    }
    actions.extend(table.watermark.as_ref().map(time).transpose()?.map(Action::Watermark));
    let advance = table.advance.as_deref().map(parse_duration).transpose()?;
    actions.extend(advance.map(Timestamp::millis_in).map(Action::Advance));
    actions.extend(table.restart.then_some(Action::Restart));
    actions.extend(table.finish.then_some(Action::Finish));
    if actions.len() > 1 {
        return Err("a step does one thing, so that the order is clear; put a [[step]] line before each".to_owned());
    }

    let rows = table.expect.into_iter().flat_map(by_name);
    let rows = rows.map(|(output, rows)| Ok((output, json::rows(lines(&rows)?.as_bytes()))));
    let state = table.state.into_iter().map(|(name, content)| {
        let text = content.as_str().map_or_else(|| json::of_toml(&content), str::to_owned);
        let canonical = json::canonical(&text).ok_or_else(|| format!("`state.{name}` is in quotes, but is no JSON"))?;
        Ok((name, canonical))
    });
    Ok(Step {
        span,
        action: actions.pop().unwrap_or(Action::Nothing),
        rows: rows.collect::<Result<_, Problem>>()?,
        state: state.collect::<Result<_, Problem>>()?,
        rejects: table.rejects,
        logs: table.logs,
    })
}

impl Step {
    /// The step with the full name of each input, output and state.
    pub fn bind(&self, job: &Job) -> Result<Self, Problem> {
        let mut step = self.clone();
        match &mut step.action {
            Action::Send { input, .. } => *input = known(input, "input", "send", job.input_names().collect())?,
            Action::Watermark(_) if !job.has_event_time() => {
                return Err("a watermark needs event time; name an input's `time` field in the job file".to_owned());
            }
            _ => {}
        }
        for (output, _) in &mut step.rows {
            *output = known(output, "output", "expect", job.output_names().collect())?;
        }
        for (name, _) in &mut step.state {
            let (operator, _, spec) = job.find_state(name)?;
            *name = format!("{operator}.{}", spec.name);
        }
        Ok(step)
    }
}

fn known(name: &str, kind: &str, key: &str, names: Vec<&str>) -> Result<String, Problem> {
    match names[..] {
        [only] if name.is_empty() => Ok(only.to_owned()),
        _ if names.contains(&name) => Ok(name.to_owned()),
        _ if name.is_empty() => {
            Err(format!("say which {kind}, as `{key}.NAME = [...]`; the job has {}", listed(names)))
        }
        _ => Err(format!("there is no {kind} `{name}`; the job has {}", alternatives(name, names))),
    }
}

fn by_name(value: Value) -> Vec<(String, Value)> {
    match value {
        Value::Table(named) if !named.is_empty() => named.into_iter().collect(),
        unnamed => vec![(String::new(), unnamed)],
    }
}

fn lines(rows: &Value) -> Result<String, Problem> {
    match rows {
        Value::Array(rows) => Ok(rows.iter().map(|row| json::of_toml(row) + "\n").collect()),
        Value::String(lines) => Ok(lines.clone()),
        _ => Err("rows are a list of tables, as in `[{ amount = 1 }]`, or JSON lines in quotes".to_owned()),
    }
}

fn time(value: &Value) -> Result<Timestamp, Problem> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    TimeParser::default().parse(text.as_bytes()).map_err(|expected| format!("expected {expected}, found {text}"))
}

/// A file's lines, whatever its compression, encoding and layout.
async fn read_records(path: &Path) -> Result<Vec<u8>, Problem> {
    // Named as JSON, any text is cut at its line breaks alone. Its real format is found when it is sent.
    let options = ReadOptions { format: Some(FormatName::Jsonl), ..ReadOptions::default() };
    let (name, path) = (path.display().to_string(), path.to_owned());
    let mut source = StreamSource::new(&name, move || File::open(path), &options);
    let mut lines = Vec::new();
    while let Some(event) = source.next(None).await.map_err(|error| error.to_string())? {
        if let SourceEvent::Records(chunk) = event {
            lines.extend_from_slice(chunk.bytes());
        }
        if lines.len() > MOST_FILE_BYTES {
            return Err(format!("{name} is over the {} MiB that a step may send", MOST_FILE_BYTES >> 20));
        }
    }
    Ok(lines)
}
