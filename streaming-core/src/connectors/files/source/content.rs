//! A file's content as UTF-8: unpacked if it is gzip, and converted if it has another encoding.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::MultiGzDecoder;

pub struct Content {
    stored: Stored,
    /// With the bytes that it has yet to convert.
    converter: Option<(Decoder, Vec<u8>)>,
}

enum Stored {
    Plain(File),
    Gzip(Box<MultiGzDecoder<BufReader<File>>>),
}

impl Content {
    /// Appends the first few bytes to `out`, which is empty. A byte order mark goes before `encoding`.
    pub fn open(mut file: File, encoding: &'static Encoding, out: &mut Vec<u8>) -> io::Result<Self> {
        (&file).take(3).read_to_end(out)?;
        let mut stored = if out.starts_with(&[0x1f, 0x8b]) {
            file.rewind()?;
            out.clear();
            Stored::Gzip(Box::new(MultiGzDecoder::new(BufReader::with_capacity(64 << 10, file))))
        } else {
            Stored::Plain(file)
        };
        stored.read(out, 3 - out.len())?;
        let (encoding, mark) = Encoding::for_bom(out).unwrap_or((encoding, 0));
        out.drain(..mark);
        let converter = (encoding != UTF_8).then(|| (encoding.new_decoder_without_bom_handling(), std::mem::take(out)));
        Ok(Self { stored, converter })
    }

    pub fn file(&self) -> &File {
        match &self.stored {
            Stored::Plain(file) => file,
            Stored::Gzip(gzip) => gzip.get_ref().get_ref(),
        }
    }

    /// Appends about `count` bytes. False if the file ended first.
    pub fn read(&mut self, out: &mut Vec<u8>, count: usize) -> io::Result<bool> {
        let more = self.stored.read(self.converter.as_mut().map_or(&mut *out, |(_, raw)| raw), count)?;
        self.convert(out, false);
        Ok(more)
    }

    /// Says that nothing will follow, so that half a character at the end is not overlooked.
    pub fn end(&mut self, out: &mut Vec<u8>) {
        self.convert(out, true);
    }

    /// Moves on by `count` bytes without reading them, where that is possible.
    pub fn seek(&mut self, count: u64) -> io::Result<bool> {
        let (Stored::Plain(file), None) = (&mut self.stored, &self.converter) else { return Ok(false) };
        file.seek(SeekFrom::Current(count.cast_signed())).map(|_| true)
    }

    fn convert(&mut self, out: &mut Vec<u8>, is_last: bool) {
        let Some((decoder, raw)) = &mut self.converter else { return };
        let (mut rest, mut converted) = (&raw[..], [0; 4096]);
        loop {
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(rest, &mut converted, is_last);
            out.extend_from_slice(&converted[..written]);
            rest = &rest[read..];
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                // Never valid in UTF-8, so this one record is rejected, with its line.
                DecoderResult::Malformed(..) => out.push(0xff),
            }
        }
        raw.clear();
        if is_last {
            *decoder = decoder.encoding().new_decoder_without_bom_handling();
        }
    }
}

impl Stored {
    fn read(&mut self, out: &mut Vec<u8>, count: usize) -> io::Result<bool> {
        let read = match self {
            Self::Plain(file) => file.take(count as u64).read_to_end(out),
            Self::Gzip(gzip) => gzip.take(count as u64).read_to_end(out),
        };
        Ok(read? == count)
    }
}
