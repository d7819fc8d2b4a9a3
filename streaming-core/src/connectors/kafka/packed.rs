//! Messages laid end to end in a buffer, so that holding one costs no allocation.

/// The length that stands for null.
const NULL: u32 = u32::MAX;

/// What a message takes beside its key, value and headers.
const OVERHEAD: usize = 28;

/// A message, not decoded.
#[derive(Clone, Copy)]
pub(super) struct Raw<'b> {
    pub offset: i64,
    /// -1 if there is none.
    pub timestamp: i64,
    pub key: Option<&'b [u8]>,
    pub value: Option<&'b [u8]>,
    /// Names and values in turn, each a [field](push_field). `None` for a message that was too large to keep.
    pub headers: Option<&'b [u8]>,
}

impl<'b> Raw<'b> {
    /// The bytes of the key, the value and the headers.
    #[inline]
    pub fn len(&self) -> usize {
        [self.key, self.value, self.headers].iter().map(|field| field.map_or(0, <[u8]>::len)).sum()
    }

    #[inline]
    pub fn packed_len(&self) -> usize {
        OVERHEAD + self.len()
    }

    #[inline]
    pub fn push_to(&self, buffer: &mut Vec<u8>) {
        buffer.extend_from_slice([self.offset, self.timestamp].map(i64::to_le_bytes).as_flattened());
        push_field(buffer, self.key);
        push_field(buffer, self.value);
        push_field(buffer, self.headers);
    }

    /// The messages that were pushed to `buffer`.
    #[inline]
    pub fn all(mut buffer: &'b [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let rest = &mut buffer;
            Some(Self {
                offset: i64::from_le_bytes(take_array(rest)?),
                timestamp: i64::from_le_bytes(take_array(rest)?),
                key: take_field(rest)?,
                value: take_field(rest)?,
                headers: take_field(rest)?,
            })
        })
    }
}

/// Appends a length and the bytes, which are fewer than 4 GiB.
#[inline]
pub(super) fn push_field(buffer: &mut Vec<u8>, field: Option<&[u8]>) {
    buffer.extend_from_slice(&field.map_or(NULL, |bytes| bytes.len() as u32).to_le_bytes());
    if let Some(bytes @ [_, ..]) = field {
        buffer.extend_from_slice(bytes);
    }
}

/// `None` at the end, `Some(None)` for null.
#[inline]
pub(super) fn take_field<'b>(rest: &mut &'b [u8]) -> Option<Option<&'b [u8]>> {
    match u32::from_le_bytes(take_array(rest)?) {
        NULL => Some(None),
        len => rest.split_off(..len as usize).map(Some),
    }
}

#[inline]
fn take_array<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    let (array, after) = rest.split_first_chunk()?;
    *rest = after;
    Some(*array)
}
