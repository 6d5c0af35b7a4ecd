//! Makes a savepoint from JSON lines.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::Path;

use weir_checkpoint::{Manifest, Storage, StoredTask};
use weir_job::{Job, JobState, Workspace};
use weir_records::Timestamp;
use weir_state::{Backend, Clocks, Saved, SavedFormat, SavedTask, Task};

use super::stores::{Operator, Refusal, add};
use super::{END, Header};
use crate::checkpoint::blocking;
use crate::{Error, Result, Scratch};

/// The largest value, with room to be written in base64.
const LONGEST_LINE: u64 = 128 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Writes the lines' state to a new savepoint at `target`, and gives that and how many items and timers it has.
///
/// The lines start with an export's header, or else they seed a `job` that has read nothing by the time given.
pub async fn import(
    lines: impl BufRead + Send + 'static,
    job: Option<(&Job, Timestamp)>,
    target: &str,
    scratch: &Scratch,
) -> Result<(Manifest<JobState>, u64)> {
    let workspace = Workspace::create(scratch.folder.as_deref(), None)?;
    let (folder, backend) = (workspace.path(), scratch.backend.in_directory(workspace.path()));
    let (seed, own_backend) = (job.map(|(job, now)| unstarted(job, now)), backend.clone());
    let (mut manifest, snapshots, count) = blocking(move || load(lines, seed, &own_backend, &folder)).await?;
    // It is not the savepoint that was exported, and a job that started from that one must not take it for the same.
    manifest.run = format!("{:016x}", fastrand::u64(..));
    let target = Storage::open(target)?;
    weir_checkpoint::check_vacant(&target).await?;
    Ok((weir_checkpoint::write_snapshots(snapshots, manifest, &target, &workspace.path(), &backend).await?, count))
}

fn unstarted(job: &Job, now: Timestamp) -> Manifest<JobState> {
    let operators = job.operators().map(|(id, blueprint)| {
        let saved = Saved {
            task: Task::ONLY,
            clocks: Clocks { now, ..Clocks::START },
            fired: [Timestamp::MIN; 2],
            states: blueprint.states().to_vec(),
            format: SavedFormat::Log,
            files: Vec::new(),
            is_continuation: false,
        };
        (id.to_owned(), vec![StoredTask { saved, objects: Vec::new() }])
    });
    Manifest {
        id: 0,
        run: String::new(),
        earlier: Vec::new(),
        attachments: BTreeMap::new(),
        operators: operators.collect(),
        job: JobState::of(job).detached(),
    }
}

type Snapshots = BTreeMap<String, Vec<SavedTask>>;

fn load(
    mut lines: impl BufRead,
    seed: Option<Manifest<JobState>>,
    backend: &Backend,
    folder: &Path,
) -> Result<(Manifest<JobState>, Snapshots, u64)> {
    if lines.fill_buf()?.starts_with(BYTE_ORDER_MARK) {
        lines.consume(BYTE_ORDER_MARK.len());
    }
    let (mut text, mut number) = (Vec::new(), 0);
    let mut next = |text: &mut Vec<u8>| -> Result<Option<u64>> {
        loop {
            text.clear();
            number += 1;
            match lines.by_ref().take(LONGEST_LINE).read_until(b'\n', text)? as u64 {
                0 => return Ok(None),
                LONGEST_LINE => return Err(Error::BadLine { line: number, problem: "it is too long".to_owned() }),
                _ if !text.trim_ascii().is_empty() => return Ok(Some(number)),
                _ => {}
            }
        }
    };
    let (mut current, mut is_whole) = (next(&mut text)?, seed.is_some());
    let bad_header = |problem: String| Error::BadLine { line: 1, problem };
    if std::str::from_utf8(&text).is_err() {
        return Err(bad_header("this is not UTF-8 text; unpack it, or convert its encoding".into()));
    }
    let manifest = match (serde_json::from_slice::<Header>(&text), seed) {
        (Err(_), Some(seed)) => seed,
        (Ok(header), None) => {
            current = next(&mut text)?;
            header.manifest().map_err(bad_header)?
        }
        (Ok(_), Some(_)) => {
            return Err(bad_header("an export describes its own job; leave out this line or --job".into()));
        }
        (Err(_), None) => {
            return Err(bad_header(
                "this is not the first line of an export; to seed a job, name it with --job".into(),
            ));
        }
    };

    let (mut operators, mut count, mut last_line) = (Operator::all(&manifest, backend)?, 0, 1);
    let at = |line| {
        move |refusal| match refusal {
            Refusal::Line(problem) => Error::BadLine { line, problem },
            Refusal::Store(error) => Error::from(error),
        }
    };
    while let Some(line) = current {
        // It may stand anywhere, so that lines can be appended or sorted, and a tool may have spaced it out.
        if text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).eq(END.bytes()) {
            is_whole = true;
        } else {
            add(&mut operators, &text).map_err(at(line))?;
            count += 1;
        }
        (last_line, current) = (line, next(&mut text)?);
    }
    if !is_whole {
        let problem = format!("the export has been cut short: it lacks its last line, {END}");
        return Err(Error::BadLine { line: last_line, problem });
    }
    for operator in operators.values_mut() {
        if let Some(problem) = operator.find_stranded_window()? {
            return Err(Error::BadLine { line: last_line, problem });
        }
    }

    let mut snapshots = Snapshots::new();
    for (number, (id, operator)) in operators.into_iter().enumerate() {
        for (mut store, stored) in operator.stores.into_iter().zip(&manifest.operators[&id]) {
            let directory = folder.join(format!("{number}-{}", store.task().index));
            let saved = Saved { fired: stored.saved.fired, ..store.snapshot(directory.clone()).write()? };
            snapshots.entry(id.clone()).or_default().push(SavedTask { saved, directory, may_share_files: false });
        }
    }
    Ok((manifest, snapshots, count))
}
