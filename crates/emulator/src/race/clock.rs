//! A vector clock as a persistent Patricia trie.
//!
//! Clocks that pass through one flag grow to an entry for each block of the grid and differ from
//! one another in a few. With shared structure a copy is free, and a join costs only the difference.

use std::sync::Arc;

/// A map from keys to times, in which a missing key reads as zero.
#[derive(Debug, Clone, Default)]
pub(crate) struct VectorClock(Option<Arc<Node>>);

/// A node of the trie: a leaf holds one key's time.
#[derive(Debug)]
struct Node {
    /// What all the keys below have in common, above `bit`.
    prefix: u64,
    /// The bit at which the children part; zero in a leaf.
    bit: u64,
    time: u32,
    children: Option<[Arc<Node>; 2]>,
}

impl Node {
    fn side(&self, key: u64) -> usize {
        usize::from(key & self.bit != 0)
    }

    fn covers(&self, key: u64) -> bool {
        above(key, self.bit) == self.prefix
    }
}

fn above(key: u64, bit: u64) -> u64 {
    key & !(bit | bit.saturating_sub(1))
}

impl VectorClock {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn get(&self, key: u64) -> u32 {
        let Some(mut node) = self.0.as_deref() else {
            return 0;
        };
        while let Some(children) = &node.children {
            node = &children[node.side(key)];
        }
        if node.prefix == key { node.time } else { 0 }
    }

    pub(crate) fn raise(&mut self, key: u64, time: u32) {
        if self.get(key) < time {
            self.join(&Self(Some(Arc::new(Node { prefix: key, bit: 0, time, children: None }))));
        }
    }

    /// The part whose keys have `start` in the leading bits that `mask` has.
    pub(super) fn starting_with(&self, start: u64, mask: u64) -> Self {
        let mut node = self.0.as_ref();
        while let Some(parent @ Node { children: Some(children), .. }) = node.map(|node| &**node)
            && parent.bit & mask != 0
        {
            node = Some(&children[parent.side(start)]);
        }
        Self(node.filter(|node| node.prefix & mask == start).cloned())
    }

    /// The same times, with these leading bits flipped in each key. All keys must agree in them.
    pub(super) fn with_flipped_keys(&self, bits: u64) -> Self {
        fn moved(node: &Node, bits: u64) -> Arc<Node> {
            let children = node.children.as_ref().map(|children| [0, 1].map(|side| moved(&children[side], bits)));
            Arc::new(Node { prefix: node.prefix ^ bits, children, ..*node })
        }
        Self(self.0.as_ref().map(|node| moved(node, bits)))
    }

    /// Raises each time to at least `other`'s.
    pub(crate) fn join(&mut self, other: &Self) {
        if let Some(theirs) = &other.0 {
            self.0 = Some(self.0.as_ref().map_or_else(|| theirs.clone(), |ours| join(theirs, ours)));
        }
    }
}

/// Returns `a` or `b` itself where it can, so that sharing lasts.
fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(a, b) {
        return a.clone();
    } else if b.bit > a.bit {
        return join(b, a);
    } else if !a.covers(b.prefix) {
        let bit = 1 << (a.prefix ^ b.prefix).ilog2();
        let children = if a.prefix & bit == 0 { [a.clone(), b.clone()] } else { [b.clone(), a.clone()] };
        return Arc::new(Node { prefix: above(a.prefix, bit), bit, time: 0, children: Some(children) });
    }
    let Some(ours) = &a.children else {
        return if a.time >= b.time { a } else { b }.clone();
    };
    let mut children = ours.clone();
    match &b.children {
        Some(theirs) if a.bit == b.bit => children = [0, 1].map(|side| join(&ours[side], &theirs[side])),
        _ => children[a.side(b.prefix)] = join(&ours[a.side(b.prefix)], b),
    }
    let is_same = |node: &&Arc<Node>| {
        node.children.as_ref().is_some_and(|old| (0..2).all(|side| Arc::ptr_eq(&old[side], &children[side])))
    };
    match [a, b].into_iter().find(is_same) {
        Some(same) => same.clone(),
        None => Arc::new(Node { children: Some(children), ..**a }),
    }
}
