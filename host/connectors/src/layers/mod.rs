//! What may lie between a split's bytes and its lines of UTF-8: compression, another encoding, or another layout.
//!
//! Each layer is known by its first bytes, so files and streams are treated alike, whatever their names.

mod json;
mod rewrite;
mod zstd;

use std::io::{self, Cursor, Read};

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;
use json::JsonDocument;
use rewrite::{LoneReturns, Rewritten};
use zstd::ZstdDecoder;

use crate::framing::BYTE_ORDER_MARK;

/// Enough for a compressed array in UTF-16, and an end to a file that unpacks to itself.
const MOST_LAYERS: usize = 4;
/// Text whose first line is longer than this has no further layer.
const MOST_HEAD_BYTES: usize = 64 << 10;

const SIGNATURES: [(&[u8], Layer); 5] = [
    (b"\x1f\x8b", Layer::Gzip),
    (b"\x28\xb5\x2f\xfd", Layer::Zstd),
    // A skippable frame, with which `pzstd` begins.
    (b"\x50\x2a\x4d\x18", Layer::Zstd),
    (b"\xff\xfe", Layer::Utf16),
    (b"\xfe\xff", Layer::Utf16),
];

/// The name of a compressed file less its last extension, or none if the name is of any other file.
pub(crate) fn unpacked_name(name: &str) -> Option<&str> {
    let (stem, extension) = name.rsplit_once('.')?;
    ["gz", "gzip", "zst", "zstd"].iter().any(|known| extension.eq_ignore_ascii_case(known)).then_some(stem)
}

/// A split's lines. Reading fails with [`io::ErrorKind::UnexpectedEof`] where the split ends within a layer.
pub(crate) struct Lines {
    pub text: Box<dyn Read + Send>,
    /// Whether they are the split's own bytes, and would be whatever was appended.
    pub is_plain: bool,
}

impl Lines {
    /// Takes the layers off. It reads no further than it must, so a stream's first record waits for nothing.
    pub fn of(split: impl Read + Send + 'static) -> io::Result<Self> {
        let mut text: Box<dyn Read + Send> = Box::new(split);
        for depth in 0..=MOST_LAYERS {
            let (head, found) = read_head(&mut text)?;
            let whole = Cursor::new(head).chain(text);
            text = match found {
                Found::Layer(Layer::Gzip) => Box::new(MultiGzDecoder::new(whole)),
                Found::Layer(Layer::Zstd) => Box::new(ZstdDecoder::new(whole)),
                Found::Layer(Layer::Utf16) => Box::new(DecodeReaderBytes::new(whole)),
                Found::Layer(Layer::JsonDocument) => Box::new(Rewritten::new(whole, JsonDocument::default())),
                Found::Layer(Layer::LoneReturns) => Box::new(Rewritten::new(whole, LoneReturns::default())),
                Found::Lines | Found::TooLittle => {
                    return Ok(Self { text: Box::new(whole), is_plain: depth == 0 && found == Found::Lines });
                }
            };
        }
        Err(io::Error::other("it is compressed several times over; unpack it"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layer {
    Gzip,
    Zstd,
    Utf16,
    /// An array of objects, or objects of several lines each.
    JsonDocument,
    /// Lines that end in CR alone.
    LoneReturns,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Found {
    Layer(Layer),
    Lines,
    TooLittle,
}

fn read_head(text: &mut impl Read) -> io::Result<(Vec<u8>, Found)> {
    let (mut head, mut block) = (Vec::new(), [0; 4 << 10]);
    while head.len() < MOST_HEAD_BYTES {
        let length = read_some(text, &mut block)?;
        head.extend_from_slice(&block[..length]);
        let found = recognize(&head);
        if found != Found::TooLittle || length == 0 {
            return Ok((head, found));
        }
    }
    Ok((head, Found::Lines))
}

/// One read, which a signal does not end.
pub(crate) fn read_some(text: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match text.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

fn recognize(head: &[u8]) -> Found {
    if let Some(&(_, layer)) = SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        return Found::Layer(layer);
    }
    let text = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    match text {
        [b'[', rest @ ..] => match rest.trim_ascii_start() {
            [] => return Found::TooLittle,
            [b'{' | b']', ..] => return Found::Layer(Layer::JsonDocument),
            _ => {}
        },
        [b'{', ..] => match split_first_line(text) {
            Some((b"{", _)) => return Found::Layer(Layer::JsonDocument),
            Some(([objects @ .., b','], _)) if JsonDocument::ends_between_records(objects) => {
                return Found::Layer(Layer::JsonDocument);
            }
            // An object goes on in the next line, unless this one was cut short and a whole record follows.
            Some(([.., b'{' | b'[' | b','], next)) => match next {
                None => return Found::TooLittle,
                Some(b'{') => {}
                Some(_) => return Found::Layer(Layer::JsonDocument),
            },
            _ => {}
        },
        _ => {}
    }
    match memchr::memchr2(b'\r', b'\n', text).map(|end| &text[end..]) {
        None | Some(b"\r") => Found::TooLittle,
        Some([b'\n', ..] | [b'\r', b'\n', ..]) => Found::Lines,
        Some(_) => Found::Layer(Layer::LoneReturns),
    }
}

/// The first line without the spaces at its end, once it has ended, and the first byte of the next that is not blank.
fn split_first_line(text: &[u8]) -> Option<(&[u8], Option<u8>)> {
    let (line, rest) = text.split_at(memchr::memchr2(b'\r', b'\n', text)?);
    let next = rest.split(|byte| matches!(byte, b'\r' | b'\n')).find(|next| !next.trim_ascii().is_empty());
    Some((line.trim_ascii_end(), next.map(|next| next[0])))
}
