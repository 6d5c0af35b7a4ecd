//! Text that is put into lines as it is read.

use std::io::{self, BufRead, BufReader, Cursor, Read};

/// A change to text. Its result does not depend on where the text is cut into pieces, so offsets into that last.
pub(super) trait Rewrite {
    /// Appends what the next piece becomes.
    fn rewrite(&mut self, piece: &[u8], out: &mut Vec<u8>) -> io::Result<()>;

    /// Whether the text may end here.
    fn is_whole(&self) -> bool;
}

pub(super) struct Rewritten<R, W> {
    original: BufReader<R>,
    rewrite: W,
    ready: Cursor<Vec<u8>>,
}

impl<R: Read, W: Rewrite> Rewritten<R, W> {
    pub fn new(original: R, rewrite: W) -> Self {
        Self { original: BufReader::with_capacity(64 << 10, original), rewrite, ready: Cursor::default() }
    }
}

impl<R: Read, W: Rewrite> Read for Rewritten<R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() {
            let piece = self.original.fill_buf()?;
            if piece.is_empty() {
                return if self.rewrite.is_whole() { Ok(0) } else { Err(io::ErrorKind::UnexpectedEof.into()) };
            }
            let length = piece.len();
            self.ready.set_position(0);
            self.ready.get_mut().clear();
            self.rewrite.rewrite(piece, self.ready.get_mut())?;
            self.original.consume(length);
        }
        self.ready.read(buffer)
    }
}

/// Turns CR, and CRLF, into LF.
#[derive(Default)]
pub(super) struct LoneReturns {
    previous: u8,
}

impl Rewrite for LoneReturns {
    fn rewrite(&mut self, piece: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        for &byte in piece {
            match (std::mem::replace(&mut self.previous, byte), byte) {
                (b'\r', b'\n') => {}
                (_, b'\r') => out.push(b'\n'),
                _ => out.push(byte),
            }
        }
        Ok(())
    }

    fn is_whole(&self) -> bool {
        true
    }
}
