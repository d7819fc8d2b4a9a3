//! Memory that lives as long as a batch.

use bumpalo_herd::{Herd, Member};

/// Holds what a batch's records borrow but its input does not contain, such as a JSON string without its escapes.
///
/// A source keeps one in each batch, and takes a [`Scratch`] from it in each call of `read`.
#[derive(Default)]
pub struct Arena(Herd);

impl Arena {
    /// A handle for one task.
    pub fn scratch(&self) -> Scratch<'_> {
        Scratch(self.0.get())
    }
}

/// One task's access to a batch's [`Arena`].
pub struct Scratch<'b>(Member<'b>);

impl<'b> Scratch<'b> {
    /// Copies text into the batch.
    #[inline]
    pub fn text(&self, text: &str) -> &'b str {
        self.0.alloc_str(text)
    }

    /// Copies bytes into the batch.
    #[inline]
    pub fn bytes(&self, bytes: &[u8]) -> &'b [u8] {
        self.0.alloc_slice_copy(bytes)
    }

    /// `len` zero bytes in the batch, to be written to.
    #[inline]
    pub fn buffer(&self, len: usize) -> &'b mut [u8] {
        self.0.alloc_slice_fill_copy(len, 0)
    }
}
