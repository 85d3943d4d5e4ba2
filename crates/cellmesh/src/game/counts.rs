//! Limits on a number of cells.

use std::ops::{Bound, RangeBounds};

/// The least and the most of a range, which are `open`'s where it has no end.
pub(super) fn ends(count: &impl RangeBounds<usize>, open: (u32, u32)) -> (u32, u32) {
    let narrow = |count: &usize| u32::try_from(*count).unwrap_or(u32::MAX);
    let least = match count.start_bound().map(narrow) {
        Bound::Included(least) => least,
        Bound::Excluded(below) => below.saturating_add(1),
        Bound::Unbounded => open.0,
    };
    let most = match count.end_bound().map(narrow) {
        Bound::Included(most) => most,
        Bound::Excluded(above) => above.saturating_sub(1),
        Bound::Unbounded => open.1,
    };
    (least, most)
}
