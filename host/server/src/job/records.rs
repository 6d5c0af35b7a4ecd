//! Records in, rows out, and a look at the state between them.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use weir_connectors::{Chunk, FormatName, Place, SplitId};
use weir_inspect::Scratch;
use weir_job::{Control, DEAD_LETTERS, Job, listed};
use weir_state::Content;

use super::HostedJob;
use crate::durable::blocking;
use crate::inbox::{Key, Posting};
use crate::model::{Accepted, Phase};
use crate::outbox::Outbox;
use crate::watched::Watched;
use crate::{Error, Kind, Result, lock};

/// How long a request waits for a job that is starting, or is busy.
const PATIENCE: Duration = Duration::from_secs(10);
const MOST_STATE_BYTES: usize = 1 << 20;

impl HostedJob {
    /// Decodes records and makes them durable: all of them, or none.
    pub async fn post(
        self: Arc<Self>,
        input: String,
        mut body: Vec<u8>,
        format: FormatName,
        key: Option<Key>,
    ) -> Result<Accepted> {
        let plan = self.loaded_plan().await?;
        let Some(inbox) = self.inbox(&input).filter(|_| plan.posted_inputs().any(|known| known == input)) else {
            let known = listed(plan.posted_inputs());
            return Err(Kind::NotFound.because(format!("no input `{input}` takes posted records; the job has {known}")));
        };
        if !body.ends_with(b"\n") {
            body.push(b'\n');
        }
        let Some(chunk) = Chunk::whole(SplitId(0), "the body".into(), format, body) else {
            return Ok(Accepted { records: 0, duplicate: false });
        };
        let checked = plan.check_records(&input, &chunk, crate::now());
        blocking(move || {
            // A byte-order mark would spoil the line that it is joined to, but CSV needs its header.
            let body = if format == FormatName::Csv { chunk.bytes() } else { chunk.records() };
            let posting = Posting { body, format, key };
            let records = match checked {
                Ok(0) => return Ok(Accepted { records: 0, duplicate: false }),
                Ok(records) => records,
                // An earlier version has taken them.
                Err(_) if inbox.has_taken(&posting) => count_lines(chunk.records()),
                Err(error) => return Err(wrong_form(chunk.bytes()).unwrap_or_else(|| self.refusal(error))),
            };
            Ok(Accepted { records, duplicate: inbox.append(posting, &self.tenant.quotas(), &self.tenant.usage.disk)? })
        })
        .await
    }

    fn refusal(&self, error: weir_job::Error) -> Error {
        let weir_job::Error::BadRecord(mut bad) = error else {
            return Error { line: Some(1), ..self.tenant.explain(error) };
        };
        let line = if let Some(Place::Line { line, .. }) = bad.place.take() { line } else { 1 };
        Error { kind: Kind::Invalid, message: format!("line {line}: {bad}"), line: Some(line) }
    }

    /// An output, or else the dead letters.
    pub async fn outbox(&self, output: Option<&str>) -> Result<Arc<Outbox>> {
        let name = output.unwrap_or(DEAD_LETTERS);
        let find = || lock(&self.outboxes).get(name).cloned();
        if let Some(outbox) = find() {
            return Ok(outbox);
        }
        let known = listed(self.loaded_plan().await?.folder_outputs());
        find().ok_or_else(|| Kind::NotFound.because(format!("there is no output `{name}`; the job has {known}")))
    }

    /// What a state holds now for a key or, without one, for the first task.
    pub async fn state(&self, state: &str, key: Option<String>) -> Result<Option<Content>> {
        let (plan, control) = self.running().await?;
        let (operator, _, spec) = plan.find_state(state).map_err(|problem| Kind::NotFound.because(problem))?;
        if spec.kind.is_keyed() != key.is_some() {
            let (is, remedy) = if key.is_some() { ("is not", "give no key") } else { ("is", "give a key") };
            return Err(Kind::Invalid.because(format!("state `{state}` {is} keyed, so {remedy}")));
        }
        let content = timeout(PATIENCE, control.content(operator, &spec.name, key, MOST_STATE_BYTES)).await;
        content
            .map_err(|_| Kind::Unavailable.because("the job is too busy to answer"))?
            .map_err(|error| self.tenant.explain(error))
    }

    /// The job's version and its handle, once it is running.
    pub async fn running(&self) -> Result<(Arc<Job>, Control)> {
        let mut changes = self.live.subscribe();
        let is_settled =
            |live: &super::Live| live.run.is_some() || matches!(live.phase, Phase::Stopped | Phase::Failing);
        timeout(PATIENCE, changes.wait_for(is_settled)).await.ok();
        let live = self.live.borrow().clone();
        match (live.plan, live.run) {
            (Some(plan), Some((control, ..))) => Ok((plan, control)),
            _ if live.phase == Phase::Stopped => Err(Kind::Conflict.because("the job is stopped")),
            _ => Err(not_ready(live.error)),
        }
    }

    /// The job as it is now, to be looked into.
    pub async fn watched(&self) -> Result<Watched> {
        let plan = self.loaded_plan().await?;
        let run = self.live.borrow().run.clone().map(|(control, progress, _)| (control, progress));
        let scratch = Scratch { folder: Some(self.folder.clone()), backend: self.tenant.host.rocksdb.without_quotas() };
        let (storage, tenant) = (Some(self.tenant.storage_of(&plan)?), Some(Arc::clone(&self.tenant)));
        Ok(Watched { plan, run, storage, scratch, tenant })
    }

    async fn loaded_plan(&self) -> Result<Arc<Job>> {
        let mut changes = self.live.subscribe();
        timeout(PATIENCE, changes.wait_for(|live| live.plan.is_some() || live.error.is_some())).await.ok();
        let live = self.live.borrow();
        live.plan.clone().ok_or_else(|| not_ready(live.error.clone()))
    }
}

/// Why a body cannot be decoded, if it is in a form that only a file may have. Its first bad record would not tell.
fn wrong_form(body: &[u8]) -> Option<Error> {
    const HEAD_BYTES: usize = 16;
    let problem = match std::str::from_utf8(&body[..body.len().min(HEAD_BYTES)]) {
        // Without a length, it is only the head that ends within a character.
        Err(error) if error.error_len().is_some() => "is not UTF-8 text; unpack it, or convert its encoding",
        Ok(head) if matches!(head.trim_start_matches('\u{feff}').lines().next(), Some("{" | "[")) => {
            "is indented JSON; post one object on each line"
        }
        _ => return None,
    };
    Some(Error { line: Some(1), ..Kind::Invalid.because(format!("the body {problem}")) })
}

/// Those that are not blank.
pub(super) fn count_lines(text: &[u8]) -> usize {
    text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).count()
}

/// A token that may only post records is not told why.
fn not_ready(error: Option<String>) -> Error {
    Kind::Unavailable.because(if error.is_some() {
        "the job is failing; its status says why"
    } else {
        "the job is starting"
    })
}
