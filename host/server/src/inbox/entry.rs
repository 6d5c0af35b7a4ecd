//! One request's records, as a segment stores them: a header, and then the body as it was posted.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use bytes::{Buf, BufMut};
use weir_connectors::FormatName;
use weir_records::Timestamp;

/// The start of the hash of an idempotency key.
pub(crate) type Key = u128;

#[derive(Debug, Clone, Copy)]
pub(super) struct Header {
    pub body_bytes: u32,
    pub body_checksum: u32,
    /// The line that the body starts at, counting through all that was ever posted to the input.
    pub first_line: u64,
    pub posted_at: Timestamp,
    pub key: Option<Key>,
    pub format: FormatName,
}

impl Header {
    pub const BYTES: usize = 45;

    /// The length of the whole entry.
    pub fn entry_bytes(&self) -> u64 {
        Self::BYTES as u64 + u64::from(self.body_bytes)
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(Self::BYTES);
        bytes.put_u32_le(self.body_bytes);
        bytes.put_u32_le(self.body_checksum);
        bytes.put_u64_le(self.first_line);
        bytes.put_i64_le(self.posted_at.0);
        bytes.put_u128_le(self.key.unwrap_or(0));
        bytes.put_u8((self.format == FormatName::Csv).into());
        bytes.put_u32_le(crc32fast::hash(&bytes));
        bytes
    }

    pub fn read(file: &File, offset: u64) -> io::Result<Self> {
        let mut bytes = [0; Self::BYTES];
        file.read_exact_at(&mut bytes, offset)?;
        let (mut fields, mut checksum) = bytes.split_at(Self::BYTES - 4);
        check(crc32fast::hash(fields) == checksum.get_u32_le())?;
        Ok(Self {
            body_bytes: fields.get_u32_le(),
            body_checksum: fields.get_u32_le(),
            first_line: fields.get_u64_le(),
            posted_at: Timestamp(fields.get_i64_le()),
            key: Some(fields.get_u128_le()).filter(|&key| key != 0),
            format: if fields.get_u8() == 0 { FormatName::Jsonl } else { FormatName::Csv },
        })
    }

    /// Appends the body of the entry that starts at `offset`.
    pub fn read_body(&self, file: &File, offset: u64, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        out.resize(start + self.body_bytes as usize, 0);
        file.read_exact_at(&mut out[start..], offset + Self::BYTES as u64)?;
        check(crc32fast::hash(&out[start..]) == self.body_checksum)
    }
}

/// Whether an error means that an entry was never written whole, or has been damaged.
pub(super) fn is_torn(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData)
}

fn check(is_whole: bool) -> io::Result<()> {
    if is_whole {
        Ok(())
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidData, "an entry does not match its checksum"))
    }
}
