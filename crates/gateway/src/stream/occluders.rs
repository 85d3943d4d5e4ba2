//! Lines of sight among static boxes, through a tree of bounding boxes.

use cellmesh_wire::schema::Occluder;
use glam::DVec3;

#[derive(Clone, Copy, Debug)]
struct Node {
    bounds: Occluder,
    /// The node after all that this one holds. In a leaf that is the next.
    skip: usize,
}

#[derive(Debug, Default)]
pub(super) struct Occluders {
    /// Each before its children.
    nodes: Vec<Node>,
}

impl Occluders {
    pub fn new(boxes: &[Occluder]) -> Self {
        let mut tree = Self::default();
        if !boxes.is_empty() {
            tree.add(&mut boxes.to_vec());
        }
        tree
    }

    fn add(&mut self, boxes: &mut [Occluder]) {
        let around = |a: Occluder, b: Occluder| (a.0.min(b.0), a.1.max(b.1));
        let (node, bounds) = (self.nodes.len(), boxes.iter().copied().fold(boxes[0], around));
        self.nodes.push(Node { bounds, skip: 0 });
        if boxes.len() > 1 {
            let centre = |each: &Occluder| each.0.midpoint(each.1);
            let centres =
                boxes.iter().map(|each| (centre(each), centre(each))).reduce(around).unwrap_or(bounds);
            let axis = (centres.1 - centres.0).max_position();
            boxes.sort_by(|a, b| centre(a)[axis].total_cmp(&centre(b)[axis]));
            let (first, second) = boxes.split_at_mut(boxes.len() / 2);
            self.add(first);
            self.add(second);
        }
        self.nodes[node].skip = self.nodes.len();
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Whether the line between two points goes through the inside of a box. To touch one is not to.
    pub fn block(&self, from: DVec3, to: DVec3) -> bool {
        let (way, mut next) = (to - from, 0);
        let (per_unit, is_level) = (way.recip(), way.cmpeq(DVec3::ZERO));
        while let Some(&Node { bounds: (low, high), skip }) = self.nodes.get(next) {
            let (a, b) = ((low - from) * per_unit, (high - from) * per_unit);
            let enters = DVec3::select(is_level, DVec3::ZERO, a.min(b)).max_element().max(0.0);
            let leaves = DVec3::select(is_level, DVec3::ONE, a.max(b)).min_element().min(1.0);
            let passes_by = (is_level & (from.cmple(low) | from.cmpge(high))).any();
            if passes_by || enters >= leaves {
                next = skip;
            } else if skip == next + 1 {
                return true;
            } else {
                next += 1;
            }
        }
        false
    }
}
