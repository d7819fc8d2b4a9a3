//! The steps that keep something between batches.
//!
//! Each has a `'static` struct that lives in the graph, and a function that borrows it for one batch and gives that
//! batch's operator. The state changes only when the RDD runs, which the generated code makes sure it does.

#[allow(missing_docs, reason = "most of it is public only for generated code")]
pub(crate) mod event_windows;
mod frame;
pub(crate) mod holding;
mod index;
mod key;
mod keyed;
mod map_with_state;
mod migrate;
mod record_window;
mod reduced_window;
#[allow(missing_docs, reason = "it is public only for generated code")]
pub mod refreshed;
mod schema;
pub(crate) mod shape;
mod table;
mod timer_queue;
mod update_state;

use std::mem;

use serde::{Deserialize, Serialize};

pub use self::frame::Frame;
pub use self::holding::TimedState;
pub use self::keyed::KeyedState;
pub use self::map_with_state::{Snapshots, State};
pub(crate) use self::map_with_state::{map_with_state, state_snapshots};
pub(crate) use self::migrate::Migration;
pub use self::record_window::RecordWindow;
pub(crate) use self::record_window::window;
pub use self::reduced_window::ReducedWindow;
pub(crate) use self::reduced_window::reduce_by_key_and_window;
pub(crate) use self::schema::Layout;
pub use self::schema::Schema;
pub(crate) use self::table::group_of_saved;
pub(crate) use self::update_state::update_state_by_key;
use crate::rdd::shuffle::{self, GROUPS};
use crate::rdd::{Data, tasks};
use crate::{Error, Process, Result, Saved, Storable};

/// A value that state can hold for a key.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept as state",
    label = "this step keeps a `{Self}` for each key",
    note = "state outlives its batch and goes into checkpoints: derive `Clone`, `Serialize` and `Deserialize`"
)]
pub trait StateValue: Data + for<'b> Storable<'b> + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Data + for<'b> Storable<'b> + 'static> StateValue for T {}

/// What checkpoints need of a step's state. All calls come between batches.
pub trait Persistent: Send {
    /// Whether every process of a cluster holds all keys.
    const IS_EVERYWHERE: bool = false;

    /// What the stored bytes mean. Pieces must only be loaded into a step of the same schema.
    fn schema(&self) -> &Schema;

    /// How many keys, or else records, the step holds.
    fn entries(&self) -> usize;

    /// About how much memory the step holds, found without a pass over its keys.
    fn bytes(&self) -> usize {
        0
    }

    /// Whether this is a window that holds data, and so has output to come even if no more input does.
    fn has_output_pending(&self) -> bool {
        false
    }

    /// What the step holds for a key, for readers outside the run.
    fn read(&self, _key: &Saved) -> Result<Option<Saved>> {
        Err(Error::new("this step's state cannot be read by key"))
    }

    /// Forgets everything, to be loaded again.
    fn clear(&mut self);

    /// Every piece that the state now consists of, with bytes for those that are new since the last call.
    fn save(&mut self) -> Result<Vec<Piece>>;

    /// Fills a new state from the pieces of one `save`, in the order of their ids.
    fn load(&mut self, pieces: &[(PieceId, &[u8])]) -> Result<()>;
}

/// A part of a step's state that is written as a whole.
#[derive(Debug)]
pub struct Piece {
    pub id: PieceId,
    /// `None` if the piece is as it was when it was last saved or loaded.
    pub bytes: Option<Vec<u8>>,
}

/// Tells a piece from the others of its step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PieceId {
    /// The key group that the piece belongs to.
    pub group: u32,
    pub kind: u8,
    pub number: u64,
}

impl PieceId {
    pub(crate) fn is_saved_by(self, process: Process) -> bool {
        process.share(GROUPS).contains(&(if self.group == EVERYWHERE { 0 } else { self.group as usize }))
    }

    pub(crate) fn is_loaded_by(self, process: Process) -> bool {
        self.group == EVERYWHERE || self.is_saved_by(process)
    }
}

/// The group of a piece that is the same in all processes. Any other piece is saved and loaded by its group's owner.
pub(crate) const EVERYWHERE: u32 = u32::MAX;

/// The kinds of piece, in the order they are loaded.
mod kind {
    /// A key table, or the changes to it.
    pub const KEYS: u8 = 0;
    /// A window's closed pane, numbered by its time.
    pub const PANE: u8 = 1;
    /// What else a group holds.
    pub const REST: u8 = 2;
}

/// Saves all key groups, in parallel.
fn save_groups<G: Send>(
    groups: &mut [G],
    save: impl Fn(&mut G, u32) -> Result<Vec<Piece>> + Sync,
) -> Result<Vec<Piece>> {
    let saved = tasks::each(groups.iter_mut().zip(0..).collect(), |(group, number)| save(group, number));
    Ok(saved.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Gives each key group its pieces, in parallel.
fn load_groups<G: Send>(
    groups: &mut [G],
    pieces: &[(PieceId, &[u8])],
    load: impl Fn(&mut G, &[(PieceId, &[u8])]) -> Result<()> + Sync,
) -> Result<()> {
    let mut rest = pieces;
    let mut take = |number| rest.split_off(..rest.partition_point(|(id, _)| id.group == number)).unwrap_or_default();
    let work: Vec<_> = groups.iter_mut().zip(0..).map(|(group, number)| (group, take(number))).collect();
    if rest.iter().any(|(id, _)| id.group != EVERYWHERE) {
        return Err(inconsistent());
    }
    tasks::each(work, |(group, pieces)| load(group, pieces)).into_iter().collect()
}

#[cold]
fn inconsistent() -> Error {
    Error::new("the stored pieces of this step do not fit together")
}

/// One key group's rows of a batch.
type Rows<K, V> = shuffle::Rows<K, V, ()>;

/// One task's consecutive key groups, and their rows of this batch.
struct Share<'b, G, K, V> {
    first: usize,
    groups: &'b mut [G],
    rows: Vec<Rows<K, V>>,
}

impl<'b, G, K, V> Share<'b, G, K, V> {
    /// Cuts the groups into as many shares as the rows, and `more_work` rows besides, are worth.
    fn split(groups: &'b mut [G], mut rows: Vec<Rows<K, V>>, more_work: usize) -> Vec<Self> {
        rows.resize_with(GROUPS, Vec::new);
        let size = shuffle::groups_per_task(rows.iter().map(shuffle::count).sum::<usize>() + more_work);
        let rows = rows.chunks_mut(size).map(|rows| rows.iter_mut().map(mem::take).collect());
        let shares = groups.chunks_mut(size).zip(rows).enumerate();
        shares.map(|(number, (groups, rows))| Self { first: number * size, groups, rows }).collect()
    }

    fn count(&self) -> usize {
        self.rows.iter().map(shuffle::count).sum()
    }

    /// Calls `update` with each group, its number and its rows, and gives the groups back for reading.
    fn update(self, mut update: impl FnMut(&mut G, usize, Rows<K, V>)) -> &'b [G] {
        for ((group, rows), number) in self.groups.iter_mut().zip(self.rows).zip(self.first..) {
            update(group, number, rows);
        }
        self.groups
    }
}
