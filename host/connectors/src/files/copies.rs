//! Files that are there twice, once compressed: while `gzip` or `gunzip` is at work, or after either has kept both.

use std::collections::HashMap;
use std::io;

use super::content::Content;
use super::listing::Listed;
use crate::layers::unpacked_name;
use crate::{Error, Result};

const COMPARED_BYTES: usize = 4 << 10;

/// The name that a file has when it is not compressed.
pub(super) fn plain_name(name: &str) -> &str {
    unpacked_name(name).unwrap_or(name)
}

/// Each new file that is a copy, and its original: a file of the same plain name that starts with all that the copy
/// starts with. Of two new files, the one with the longer name is the copy.
pub(super) fn find(files: &[Listed], is_new: impl Fn(usize) -> bool) -> Result<HashMap<usize, &Listed>> {
    let mut order: Vec<usize> = (0..files.len()).collect();
    order.sort_by_key(|&number| (is_new(number), files[number].name.len()));
    let (mut originals, mut copies) = (HashMap::new(), HashMap::new());
    for (number, file) in order.into_iter().map(|number| (number, &files[number])) {
        let original = *originals.entry(plain_name(&file.name)).or_insert(file);
        if original.name != file.name && is_new(number) && starts_like(file, original)? {
            copies.insert(number, original);
        }
    }
    Ok(copies)
}

/// Refuses a finite input that has a copy, as reading both would count every record twice.
pub(super) fn refuse(files: &[Listed], is_new: impl Fn(usize) -> bool) -> Result<()> {
    match find(files, is_new)?.into_iter().filter(|&(copy, _)| files[copy].version.bytes > 0).min_by_key(|copy| copy.0)
    {
        Some((copy, original)) => Err(Error::Copy { copy: files[copy].path.clone(), original: original.path.clone() }),
        None => Ok(()),
    }
}

fn starts_like(file: &Listed, original: &Listed) -> Result<bool> {
    let head = |file: &Listed| match file.open().and_then(|open| Content::of(open)?.read_at(0, COMPARED_BYTES)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        head => head.map(Some).map_err(Error::at(&file.path)),
    };
    // Where one has just gone, the next listing will tell.
    Ok(head(file)?.zip(head(original)?).is_none_or(|(head, original)| original.starts_with(&head)))
}
