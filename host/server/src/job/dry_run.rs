//! Rehearses two versions of a job on a copy of its state and its recent input.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use weir_checkpoint::History;
use weir_connectors::FormatName;
use weir_job::{Effects, Job, JobState, Overrides, Rehearsal, differences};

use super::HostedJob;
use super::records::count_lines;
use crate::inbox::Reader;
use crate::model::{Comparison, Deployment, OutputComparison};
use crate::tenant::Usage;
use crate::{Error, Kind, Result};

/// The input goes back at least this far, even if the state has some of it already.
const LEAST_INPUT_BYTES: u64 = 256 << 10;
const MOST_INPUT_BYTES: usize = 4 << 20;
const LONGEST: Duration = Duration::from_secs(60);

/// Some of an input's records, and a name for them that tells their format.
struct Piece {
    input: String,
    name: String,
    records: Vec<u8>,
}

impl HostedJob {
    /// The state is that of the oldest checkpoint that is kept, so that as much input as can be comes after it, or none
    /// if all the input can be played. The caller keeps the job from deleting its checkpoints meanwhile.
    pub(super) async fn rehearse(&self, old: &Job, new: &Deployment) -> Result<Comparison> {
        let _turn = self.tenant.rehearsing.lock().await;
        let history = History::<JobState>::read(&self.tenant.storage_of(old)?).await;
        let checkpoints = history.map_err(|error| self.tenant.explain(error.into()))?.checkpoints;
        let is_short = |input| self.inbox(input).is_some_and(|inbox| inbox.is_whole_within(MOST_INPUT_BYTES as u64));
        let can_replay_all = self.record().from_savepoint.is_none() && old.input_names().all(is_short);
        let oldest = checkpoints.into_iter().flatten().last().filter(|_| !can_replay_all);
        let pieces = self.recent_input(old, oldest.as_ref().map(|checkpoint| &checkpoint.job))?;
        let copy = match oldest {
            Some(checkpoint) => Some(self.tenant.save_in_scrap(old, checkpoint).await?.0),
            None => None,
        };
        let play = async |deployment: &Deployment| {
            // A copy must not use up what the live jobs need.
            let usage = Usage::within(&self.tenant.quotas());
            let flags = self.flags_under(deployment, &usage);
            let from_savepoint = copy.as_ref().map(|folder| folder.path().to_string_lossy().into_owned());
            let flags =
                Overrides { is_rehearsal: true, from_savepoint: from_savepoint.or(flags.from_savepoint), ..flags };
            Ok::<_, Error>(self.play(self.load(deployment, flags).await?, &pieces).await)
        };
        let (old_rows, old_error) = play(&self.record().current().deployment).await?;
        let (new_rows, new_error) = play(new).await?;
        self.tenant.note_disk_change();

        let compare = |name: &String| {
            let [old, new] = [&old_rows, &new_rows].map(|rows| rows.get(name).map_or(&[][..], Vec::as_slice));
            (
                name.clone(),
                OutputComparison { old_rows: old.len(), new_rows: new.len(), differences: differences(old, new) },
            )
        };
        let names: BTreeSet<_> = old_rows.keys().chain(new_rows.keys()).collect();
        let records = pieces.iter().map(Piece::count).sum();
        Ok(Comparison { records, outputs: names.into_iter().map(compare).collect(), old_error, new_error })
    }

    fn recent_input(&self, plan: &Job, saved: Option<&JobState>) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for (input, inbox) in plan.posted_inputs().filter_map(|input| Some((input, self.inbox(input)?))) {
            let after_state = inbox.offset_in(saved.into_iter().flat_map(|state| state.positions(input)));
            let start = inbox.recent_offset(LEAST_INPUT_BYTES).map_or(after_state, |recent| recent.min(after_state));
            let (mut reader, mut bytes) = (Reader::new(&inbox, start), 0);
            while bytes < MOST_INPUT_BYTES
                && let Some((format, _, records)) =
                    reader.read(MOST_INPUT_BYTES - bytes).map_err(Error::at(&self.folder))?
            {
                bytes += records.len();
                let name = format!("{input}.{}", if format == FormatName::Csv { "csv" } else { "jsonl" });
                pieces.push(Piece { input: input.to_owned(), name, records });
            }
        }
        // As in a run, what a broadcast input holds comes first.
        pieces.sort_by_key(|piece| !plan.is_broadcast(&piece.input));
        Ok(pieces)
    }

    /// Each output's rows, the dead letters among them, and why the job stopped if it did.
    async fn play(&self, job: Job, pieces: &[Piece]) -> (BTreeMap<String, Vec<String>>, Option<String>) {
        let inputs: Vec<_> = job.input_names().map(str::to_owned).collect();
        let mut rehearsal = Rehearsal::new(crate::now());
        let played = async {
            rehearsal.start(job).await?;
            for piece in pieces.iter().filter(|piece| inputs.contains(&piece.input)) {
                rehearsal.send(&piece.input, &piece.name, piece.records.clone()).await?;
            }
            // So that the windows and timers that are open show what they would give.
            rehearsal.finish().await
        };
        let outcome = match tokio::time::timeout(LONGEST, played).await {
            Ok(outcome) => outcome.map_err(|error| self.tenant.explain(error)),
            Err(_) => Err(Kind::Unavailable.because(format!("it took longer than {} s", LONGEST.as_secs()))),
        };
        let effects = rehearsal.take_effects();
        let too_much = effects.is_cut().then(|| format!("it gave over {} MiB", Effects::MOST_BYTES >> 20));
        let lines = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).lines().map(str::to_owned).collect();
        let mut rows: BTreeMap<_, Vec<_>> =
            effects.outputs.into_iter().map(|(name, bytes)| (name, lines(bytes))).collect();
        for bad in effects.bad_records {
            let letter =
                format!("{}: {}", String::from_utf8_lossy(&bad.record), bad.cause.lines().next().unwrap_or_default());
            rows.entry("dead-letters".to_owned()).or_default().push(letter);
        }
        (rows, outcome.err().map(|error| error.message).or(too_much))
    }
}

impl Piece {
    fn count(&self) -> u64 {
        count_lines(&self.records) as u64 - u64::from(self.name.ends_with(".csv"))
    }
}
