//! Byte strings one after another, each behind its length in LEB128. Pages, snapshots and guests share this form.

/// Appends a length and the bytes.
#[inline]
pub fn put(out: &mut Vec<u8>, bytes: &[u8]) {
    let mut length = bytes.len();
    while length >= 0x80 {
        out.push(length as u8 | 0x80);
        length >>= 7;
    }
    out.push(length as u8);
    out.extend_from_slice(bytes);
}

/// Takes the next byte string off the front of `input`, if a whole one is there.
#[inline(always)]
pub fn take<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match *input.split_off_first()? {
        short @ ..0x80 => usize::from(short),
        first => long_length(first, input)?,
    };
    input.split_off(..length)
}

/// The byte strings of `input`, up to any that is cut short.
pub fn items(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || take(&mut input))
}

/// The byte strings of `input` two at a time, as keys and values.
pub fn pairs(mut input: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || Some((take(&mut input)?, take(&mut input)?)))
}

fn long_length(first: u8, input: &mut &[u8]) -> Option<usize> {
    let mut length = usize::from(first & 0x7f);
    for shift in [7, 14, 21, 28] {
        let byte = *input.split_off_first()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(length);
        }
    }
    None
}
