//! Byte strings one after another, each behind its length in LEB128.

use crate::{Error, Result};

/// Appends what `write` appends, behind its length, and gives where that starts. On an error nothing is appended.
#[inline(always)]
pub fn put_with(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<usize> {
    let at = out.len();
    out.push(0);
    write(out).inspect_err(|_| out.truncate(at))?;
    match out.len() - at - 1 {
        short @ ..0x80 => {
            out[at] = short as u8;
            Ok(at + 1)
        }
        long => Ok(widen_length(out, at, long)),
    }
}

#[inline]
pub fn put(out: &mut Vec<u8>, bytes: &[u8]) {
    put_length(out, bytes.len());
    append(out, bytes);
}

/// Appends bytes. WebAssembly's `memory.copy` is a call into the host, so a few bytes go faster by words.
#[inline(always)]
pub fn append(out: &mut Vec<u8>, bytes: &[u8]) {
    if bytes.len() > 64 {
        return out.extend_from_slice(bytes);
    }
    let (words, rest) = bytes.as_chunks::<8>();
    match bytes.last_chunk::<8>() {
        Some(last) => {
            words.iter().for_each(|word| out.extend_from_slice(word));
            out.truncate(out.len() - (8 - rest.len()));
            out.extend_from_slice(last);
        }
        None => match (bytes.first_chunk::<4>(), bytes.last_chunk::<4>()) {
            (Some(first), Some(last)) => {
                out.extend_from_slice(first);
                out.truncate(out.len() - (8 - bytes.len()));
                out.extend_from_slice(last);
            }
            _ => rest.iter().for_each(|&byte| out.push(byte)),
        },
    }
}

/// Takes the next byte string off the front of `input`.
#[inline(always)]
pub fn take<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    match *input {
        [short @ ..0x80, rest @ ..] => {
            *input = rest;
            input.split_off(..usize::from(*short))
        }
        _ => take_long(input),
    }
}

#[cold]
fn take_long<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (mut length, mut shift) = (0, 0);
    loop {
        let byte = *input.split_off_first()?;
        length |= usize::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            return input.split_off(..length);
        }
        shift += 7;
    }
}

#[cold]
pub fn cut_short() -> Error {
    Error::new("a stored value is shorter than its type")
}

#[inline]
fn put_length(out: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
}

#[cold]
fn widen_length(out: &mut Vec<u8>, at: usize, length: usize) -> usize {
    let mut prefix = Vec::new();
    put_length(&mut prefix, length);
    let start = at + prefix.len();
    out.splice(at..=at, prefix);
    start
}
