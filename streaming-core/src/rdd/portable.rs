//! What a record must be to go to another process. Without the `cluster` feature none goes, and any will do.

pub use self::bound::Portable;
pub(crate) use self::bound::{fetch, pack, unpack};

#[cfg(feature = "cluster")]
mod bound {
    use serde::{Deserialize, Serialize};

    use crate::rdd::failure::OrRaise;
    use crate::rdd::prefetch;
    use crate::stored::{self, Bytes, Reader};

    /// A type that can go from one process of a cluster to another, and be read there borrowing for `'b`.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` cannot go from one process to another",
        label = "with the `cluster` feature, these records may",
        note = "it needs `Serialize` and `Deserialize`; of references only `&str` and `&[u8]` have both, so clone others or pick their fields"
    )]
    pub trait Portable<'b>: Serialize + Deserialize<'b> {}

    #[diagnostic::do_not_recommend]
    impl<'b, T: Serialize + Deserialize<'b>> Portable<'b> for T {}

    #[inline(always)]
    pub(crate) fn pack<'b>(value: &impl Portable<'b>, out: &mut Vec<u8>) {
        stored::write(value, out).or_raise();
    }

    #[inline(always)]
    pub(crate) fn unpack<'b, T: Portable<'b>>(reader: &mut Reader<'b>) -> T {
        reader.read().or_raise()
    }

    /// Starts to read the text that `value` points to, which packing would otherwise wait for.
    #[inline(always)]
    pub(crate) fn fetch<'b>(value: &impl Portable<'b>) {
        _ = stored::write(value, &mut Fetcher(0));
    }

    /// Counts bytes, and writes none.
    struct Fetcher(usize);

    impl Bytes for Fetcher {
        #[inline(always)]
        fn word(&mut self, _: u8, _: u64, len: usize) {
            self.0 += 1 + len;
        }

        #[inline(always)]
        fn slice(&mut self, bytes: &[u8]) {
            prefetch(bytes.as_ptr());
            self.0 += bytes.len();
        }

        fn position(&self) -> usize {
            self.0
        }

        fn fill_in(&mut self, _: usize, _: u32) {}
    }
}

#[cfg(not(feature = "cluster"))]
mod bound {
    use crate::stored::Reader;

    /// Any type. With the `cluster` feature, one that serde can write, and read back borrowing for `'b`.
    pub trait Portable<'b> {}

    impl<T> Portable<'_> for T {}

    pub(crate) fn fetch<'b>(_: &impl Portable<'b>) {}

    pub(crate) fn pack<'b>(_: &impl Portable<'b>, _: &mut Vec<u8>) {
        unreachable!("there are no peers");
    }

    pub(crate) fn unpack<'b, T: Portable<'b>>(_: &mut Reader<'b>) -> T {
        unreachable!("there are no peers");
    }
}
