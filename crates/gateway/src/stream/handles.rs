//! A set of one client's handles.

use cellmesh_wire::stream::Handle;

#[derive(Debug, Default)]
pub(super) struct Handles {
    pub words: Vec<u64>,
}

impl Handles {
    /// Empties it, and makes room for the handles below `end`.
    #[inline]
    pub fn reset(&mut self, end: usize) {
        self.words.clear();
        self.reach(end);
    }

    #[inline]
    pub fn reach(&mut self, end: usize) {
        self.words.resize(end.div_ceil(64), 0);
    }

    #[inline]
    pub fn add_if(&mut self, handle: Handle, is_in: bool) {
        self.words[usize::from(handle) / 64] |= u64::from(is_in) << (handle % 64);
    }

    #[inline]
    pub fn remove(&mut self, handle: Handle) {
        self.words[usize::from(handle) / 64] &= !(1 << (handle % 64));
    }

    #[inline]
    pub fn contains(&self, handle: Handle) -> bool {
        self.words[usize::from(handle) / 64] >> (handle % 64) & 1 == 1
    }

    /// Lists it in rising order, in place of what `handles` held.
    #[inline]
    pub fn list(&self, handles: &mut Vec<Handle>) {
        list(self.words.iter().copied(), handles);
    }

    /// Likewise, but for some.
    #[inline]
    pub fn list_without(&self, some: &Self, handles: &mut Vec<Handle>) {
        list(self.words.iter().zip(&some.words).map(|(all, some)| all & !some), handles);
    }
}

#[inline]
fn list(words: impl Iterator<Item = u64>, handles: &mut Vec<Handle>) {
    handles.clear();
    for (first, mut word) in (0..).step_by(64).zip(words).filter(|each| each.1 != 0) {
        handles.extend((0..word.count_ones()).map(|_| {
            let lowest = word.trailing_zeros();
            word &= word - 1;
            (first + lowest) as Handle
        }));
    }
}
