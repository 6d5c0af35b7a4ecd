//! Files that are there twice, once compressed: while `gzip` or `gunzip` is at work, or after either has kept both.

use std::collections::{BTreeMap, HashMap};
use std::io;

use super::content::Content;
use super::listing::Listed;
use crate::layers::unpacked_name;
use crate::{Error, Result};

const COMPARED_BYTES: usize = 4 << 10;

/// Each copy's number among the files, and its original.
pub(super) type Copies<'a> = BTreeMap<usize, &'a Listed>;

/// The name that a file has when it is not compressed.
pub(super) fn plain_name(name: &str) -> &str {
    unpacked_name(name).unwrap_or(name)
}

/// The new files that have the plain name of another and start like it, as far as both go. Of two new files, the one
/// with the longer name is the copy.
pub(super) fn find(files: &[Listed], is_new: impl Fn(usize) -> bool) -> Result<Copies<'_>> {
    let new: Vec<usize> = (0..files.len()).filter(|&number| is_new(number)).collect();
    let mut originals: HashMap<&str, usize> =
        new.iter().rev().map(|&number| (plain_name(&files[number].name), number)).collect();
    let rank = |number: usize| (is_new(number), files[number].name.len());
    for (number, file) in files.iter().enumerate() {
        if let Some(original) = originals.get_mut(plain_name(&file.name))
            && rank(number) < rank(*original)
        {
            *original = number;
        }
    }
    let mut copies = Copies::new();
    for number in new {
        let file = &files[number];
        let original = &files[originals[plain_name(&file.name)]];
        if original.name != file.name && starts_like(file, original)? {
            copies.insert(number, original);
        }
    }
    Ok(copies)
}

/// Refuses the copies in a finite input, as reading both files would count every record twice.
pub(super) fn refuse(files: &[Listed], copies: &Copies<'_>) -> Result<()> {
    match copies.iter().find(|&(&copy, _)| files[copy].version.bytes > 0) {
        Some((&copy, original)) => Err(Error::Copy { copy: files[copy].path.clone(), original: original.path.clone() }),
        None => Ok(()),
    }
}

fn starts_like(file: &Listed, original: &Listed) -> Result<bool> {
    let head = |file: &Listed| match file.open().and_then(|open| Content::of(open)?.read_at(0, COMPARED_BYTES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        head => head.map(Some).map_err(Error::at(&file.path)),
    };
    // Where one has just gone, the next listing will tell.
    let Some((head, original)) = head(file)?.zip(head(original)?) else { return Ok(true) };
    Ok(original.starts_with(&head) || !original.is_empty() && head.starts_with(&original))
}
