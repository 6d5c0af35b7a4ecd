//! Keeps a followed input's readers in step with its folder.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use super::copies::{self, plain_name};
use super::listing::{self, Listed};
use super::reader::FileReader;
use super::{FilePosition, FileSource, moved, position};
use crate::{Result, SourceEvent, SplitId};

pub(super) const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl FileSource {
    /// Looks for files that are new, have grown, have been renamed or have gone.
    pub(super) fn list_again(&mut self) -> Result<()> {
        let started = Instant::now();
        let mut known: HashMap<_, _> = self.readers.iter().map(|(&id, reader)| (reader.listed.identity, id)).collect();
        let (mut changed, mut unknown) = (Vec::new(), Vec::new());
        let files = listing::list(&self.root, self.options.confinement.as_ref())?;
        // A copy waits until its original has gone, and then takes its place.
        let is_new = |number: usize| !known.contains_key(&files[number].identity);
        let copies: HashSet<usize> = copies::find(&files, is_new)?.into_keys().collect();
        for (number, file) in files.into_iter().enumerate() {
            let Some(id) = known.remove(&file.identity) else {
                unknown.extend((!copies.contains(&number)).then_some(file));
                continue;
            };
            let reader = self.readers.get_mut(&id).expect("a known file has a reader");
            changed.extend((file.version != reader.listed.version || file.path != reader.listed.path).then_some(id));
            reader.is_gone = false;
            if reader.relist(file) {
                self.events.push_back(moved([(id, reader.position.clone())]));
            }
        }
        self.take_in(unknown, known.values().copied().collect())?;
        for (&id, reader) in self.readers.iter_mut().filter(|(_, reader)| known.contains_key(&reader.listed.identity)) {
            reader.is_gone = true;
            changed.push(id);
        }
        let ready: HashSet<SplitId> = self.ready.iter().copied().collect();
        self.ready.extend(changed.into_iter().filter(|id| !ready.contains(id)));
        self.announce()?;
        for (_, unread) in self.readers.extract_if(.., |_, reader| reader.is_gone && !reader.is_announced) {
            self.open_files -= usize::from(unread.file.is_some());
        }
        self.report_idle(started);
        // A large folder is listed less often, so that listing takes at most a tenth of a core.
        self.next_listing = Instant::now() + POLL_INTERVAL.max(started.elapsed() * 10);
        Ok(())
    }

    /// Only a file that was just seen not to have grown is idle, so backpressure makes none idle.
    fn report_idle(&mut self, listed_at: Instant) {
        let Some(timeout) = self.options.idle_timeout else { return };
        let ready: HashSet<SplitId> = self.ready.iter().copied().collect();
        for (&id, reader) in &mut self.readers {
            if !ready.contains(&id) && reader.quiet_since.take_if(|since| listed_at - *since > timeout).is_some() {
                // It is announced again when it grows, so files that wake together all count before any is read.
                reader.is_announced = false;
                self.events.push_back(SourceEvent::Idle(id));
            }
        }
    }

    /// Adds files of unknown identity. One may be a file that has come back, or a longer copy that has replaced one of
    /// the `vanished`; the rules are those of a resume.
    fn take_in(&mut self, files: Vec<Listed>, vanished: Vec<SplitId>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut namesakes: HashMap<&str, Vec<&Listed>> = HashMap::new();
        files.iter().for_each(|file| namesakes.entry(plain_name(&file.name)).or_default().push(file));
        let has_copy = |old: &Listed| {
            namesakes.get(plain_name(&old.name)).is_some_and(|found| found.iter().any(|new| new.name != old.name))
        };
        // One that is open and has only been moved away is still read to its end, unless it has left a copy or
        // has become a backup.
        let is_replaced =
            |reader: &FileReader| !reader.is_linked() || reader.listed.is_backed_up_as(reader.listed.identity);
        let replaced = vanished
            .into_iter()
            .map(|id| (id, &self.readers[&id]))
            .filter(|(_, reader)| reader.position.offset > 0 && is_replaced(reader) || has_copy(&reader.listed));
        let replaced = replaced.map(|(id, reader)| (id, FilePosition { has_more: false, ..reader.position.clone() }));
        let (ids, positions): (Vec<SplitId>, Vec<FilePosition>) = self.gone.iter().cloned().chain(replaced).unzip();
        let resumes = position::match_files(&files, &positions)?;
        let resumed: HashSet<SplitId> = resumes.iter().flatten().map(|&number| ids[number]).collect();
        self.gone.retain(|(id, _)| !resumed.contains(id));
        self.ready.retain(|id| !resumed.contains(id));
        for (file, resumes) in files.into_iter().zip(resumes) {
            if let Some(number) = resumes {
                self.open_files -= usize::from(self.readers.remove(&ids[number]).is_some_and(|old| old.file.is_some()));
                self.events.push_back(moved([(ids[number], positions[number].moved_to(&file))]));
            }
            self.add(file, resumes.map(|number| (ids[number], &positions[number])));
        }
        Ok(())
    }
}
