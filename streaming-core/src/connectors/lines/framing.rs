//! Where records end. A line ends with LF, CRLF or CR.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr2};

/// What may separate the fields of CSV, unless the user says.
pub const SEPARATORS: [u8; 4] = *b",;\t|";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    EveryLine,
    /// Blank lines are not records.
    FilledLines,
    /// A line that ends inside quotes goes on.
    #[cfg_attr(not(feature = "files"), expect(dead_code))]
    Csv {
        separator: Option<u8>,
    },
}

impl Framing {
    /// Passes each line that is a record to `each`, without its ending. Not for CSV.
    #[inline]
    pub fn for_each_line(self, bytes: &[u8], mut each: impl FnMut(Range<usize>)) {
        let mut start = 0;
        for end in Endings::of(bytes) {
            // The LF of a CRLF is already behind `start`.
            if end >= start {
                if self == Self::EveryLine || !bytes[start..end].trim_ascii_start().is_empty() {
                    each(start..end);
                }
                start = after_ending(bytes, end);
            }
        }
    }

    /// Every record, blank or not, without its ending. The last may have none.
    #[inline]
    pub fn records(self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let start = Some(next).filter(|&start| start < bytes.len())?;
            let end = self.first_end(&bytes[start..]).map_or(bytes.len(), |length| start + length);
            next = after_ending(bytes, end);
            Some(start..end)
        })
    }

    pub fn count(self, bytes: &[u8]) -> usize {
        let mut count = 0;
        match self {
            Self::EveryLine => count = count_lines(bytes) as usize + usize::from(!ends_line(bytes)),
            Self::FilledLines => self.for_each_line(bytes, |_| count += 1),
            Self::Csv { .. } => {
                let is_filled = |byte: &u8| *byte != b' ' && !self.separates(*byte);
                count = self.records(bytes).filter(|record| bytes[record.clone()].iter().any(is_filled)).count();
            }
        }
        count
    }

    /// The length of the records that are certainly whole, if there are any.
    pub fn whole(self, bytes: &[u8]) -> Option<usize> {
        // An LF may yet follow a last CR.
        let known = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let end = match self {
            Self::Csv { .. } if memchr(b'"', known).is_some() => {
                self.records(known).map(|record| record.end).filter(|&end| end < known.len()).last()
            }
            _ => memrchr2(b'\n', b'\r', known),
        };
        end.map(|end| after_ending(known, end))
    }

    #[inline]
    fn first_end(self, bytes: &[u8]) -> Option<usize> {
        let Self::Csv { .. } = self else { return memchr2(b'\n', b'\r', bytes) };
        let mut at = 0;
        loop {
            at += memchr3(b'\n', b'\r', b'"', &bytes[at..])?;
            if bytes[at] != b'"' {
                return Some(at);
            }
            // A quote inside a field, as in `5" disk`, is only a character.
            let opens = bytes[..at].iter().rfind(|&&byte| byte != b' ' || self.separates(byte));
            let mut is_quoted = opens.is_none_or(|&byte| self.separates(byte));
            at += 1;
            while is_quoted {
                at += memchr(b'"', &bytes[at..])? + 1;
                is_quoted = bytes.get(at) == Some(&b'"');
                at += usize::from(is_quoted);
            }
        }
    }

    fn separates(self, byte: u8) -> bool {
        match self {
            Self::Csv { separator: Some(separator) } => byte == separator,
            _ => SEPARATORS.contains(&byte),
        }
    }
}

/// Where each CR and LF is, and the end of a last line that has neither.
///
/// Finding them 64 bytes at a time costs less than starting a search for each line.
struct Endings<'a> {
    bytes: &'a [u8],
    /// The end of the bytes that `found` has a bit for.
    next: usize,
    found: u64,
}

impl<'a> Endings<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        Self { bytes, next: 0, found: 0 }
    }

    /// A bit for each CR and LF. The compiler vectorises the comparisons, and a product gathers eight of them.
    #[inline]
    fn search(bytes: &[u8; 64]) -> u64 {
        let flags = bytes.map(|byte| u8::from((byte == b'\n') | (byte == b'\r')));
        let gather = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rfold(0, |found, eight| found << 8 | gather(eight))
    }
}

impl Iterator for Endings<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        while self.found == 0 {
            let rest = self.bytes.get(self.next..)?;
            self.found = rest.first_chunk().map(Self::search).unwrap_or_else(|| {
                let mut last = [0; 64];
                last[..rest.len()].copy_from_slice(rest);
                Self::search(&last) | u64::from(!ends_line(self.bytes)) << rest.len()
            });
            self.next += 64;
        }
        let at = self.next - 64 + self.found.trailing_zeros() as usize;
        self.found &= self.found - 1;
        Some(at)
    }
}

/// How many line endings there are.
pub fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

#[inline]
fn ends_line(bytes: &[u8]) -> bool {
    matches!(bytes.last(), None | Some(b'\n' | b'\r'))
}

#[inline]
pub fn after_ending(bytes: &[u8], end: usize) -> usize {
    end + 1 + usize::from(bytes.get(end..end + 2) == Some(b"\r\n"))
}
