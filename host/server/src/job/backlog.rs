//! What becomes of acknowledged records when a job's version changes. None is lost unless the tenant says so.

use std::sync::Arc;

use weir_connectors::{Chunk, SplitId};
use weir_job::Job;

use super::HostedJob;
use crate::durable::blocking;
use crate::inbox::{Inbox, Reader};
use crate::{Error, Kind, Result, lock};

const CHUNK_BYTES: usize = 1 << 20;

impl HostedJob {
    /// Refuses a version that would not read, or could not decode, records that no checkpoint covers yet. The inputs in
    /// `given_up` are not checked.
    pub(super) async fn check_backlog(&self, new: &Job, given_up: &[String]) -> Result<()> {
        for (input, inbox) in self.all_inboxes().into_iter().filter(|(input, _)| !given_up.contains(input)) {
            let refusal = |problem: String| {
                let help = format!("let the job catch up first, or go ahead with --drop-state {input}");
                Kind::Conflict
                    .because(format!("input `{input}` has records that the new version {problem}\n  help: {help}"))
            };
            let unsaved = inbox.unsaved();
            if !unsaved.is_empty() && !takes(new, &input) {
                return Err(refusal("would never read".to_owned()));
            }
            let mut reader = Reader::new(&inbox, unsaved.start);
            while reader.offset() < unsaved.end
                && let Some((format, first_line, bodies)) = reader.read(CHUNK_BYTES).map_err(Error::at(&self.folder))?
            {
                let Some(mut chunk) = Chunk::whole(SplitId(0), input.as_str().into(), format, bodies) else {
                    continue;
                };
                chunk.first_line = first_line;
                new.check_records(&input, &chunk, crate::now()).map_err(|error| match error {
                    weir_job::Error::BadRecord(bad) => refusal(format!("cannot decode: {bad}")),
                    other => refusal(format!("cannot decode: {other}")),
                })?;
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// Has only the inputs of this version take records, so that none arrives behind a check.
    pub(super) fn admit_only(&self, plan: &Job) {
        for (input, inbox) in self.all_inboxes() {
            inbox.set_open(takes(plan, &input));
        }
    }

    /// Gives up the inputs that the current version lacks. If one comes back, it goes on with new records only.
    pub(super) async fn give_up_others(&self, plan: &Job) -> Result<()> {
        self.admit_only(plan);
        let others: Vec<_> = self.all_inboxes().into_iter().filter(|(input, _)| !takes(plan, input)).collect();
        blocking(move || others.iter().try_for_each(|(_, inbox)| inbox.give_up())).await
    }

    fn all_inboxes(&self) -> Vec<(String, Arc<Inbox>)> {
        lock(&self.inboxes).clone().into_iter().collect()
    }
}

fn takes(plan: &Job, input: &str) -> bool {
    plan.posted_inputs().any(|posted| posted == input)
}
