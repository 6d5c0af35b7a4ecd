//! Zstandard frames, one after another, as a reader.

use std::io::{self, BufRead, BufReader, Read};

use zstd_safe::{DCtx, InBuffer, OutBuffer};

/// It keeps libzstd's default limit, and so refuses a frame whose window is over 128 MiB.
pub(super) struct ZstdDecoder<R> {
    packed: BufReader<R>,
    context: DCtx<'static>,
    is_within_frame: bool,
}

impl<R: Read> ZstdDecoder<R> {
    pub fn new(packed: R) -> Self {
        Self { packed: BufReader::with_capacity(64 << 10, packed), context: DCtx::create(), is_within_frame: false }
    }
}

impl<R: Read> Read for ZstdDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |code| io::Error::other(format!("zstd: {}", zstd_safe::get_error_name(code)));
        loop {
            // What the context still holds comes first, since more input may be long in coming.
            let (mut input, mut output) = (InBuffer::around(self.packed.buffer()), OutBuffer::around(&mut *buffer));
            let wanted = self.context.decompress_stream(&mut output, &mut input).map_err(damaged)?;
            let (taken, given) = (input.pos(), output.pos());
            self.packed.consume(taken);
            if taken + given > 0 {
                self.is_within_frame = wanted > 0;
            }
            if given > 0 || buffer.is_empty() {
                return Ok(given);
            }
            if self.packed.fill_buf()?.is_empty() {
                return if self.is_within_frame { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(0) };
            }
        }
    }
}
