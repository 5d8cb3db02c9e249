//! Small graph algorithms that several phases share.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use std::collections::VecDeque;
use std::hash::Hash;

/// The roots and all that they lead to, in the order found.
pub fn reachable<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    roots: impl IntoIterator<Item = N>,
    mut successors: impl FnMut(&N) -> I,
) -> Vec<N> {
    let mut seen = HashSet::new();
    let mut found: Vec<N> = roots
        .into_iter()
        .filter(|root| seen.insert(*root))
        .collect();
    let mut next = 0;
    while let Some(node) = found.get(next).copied() {
        found.extend(
            successors(&node)
                .into_iter()
                .filter(|successor| seen.insert(*successor)),
        );
        next += 1;
    }
    found
}

/// A shortest path from `start` to a node that is a goal, both included.
pub fn shortest_path<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    start: N,
    mut successors: impl FnMut(&N) -> I,
    mut is_goal: impl FnMut(&N) -> bool,
) -> Option<Vec<N>> {
    let mut parents = HashMap::new();
    parents.insert(start, None);
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        if is_goal(&node) {
            let mut path: Vec<N> =
                std::iter::successors(Some(node), |node| parents[node]).collect();
            path.reverse();
            return Some(path);
        }
        for successor in successors(&node) {
            parents.entry(successor).or_insert_with(|| {
                queue.push_back(successor);
                Some(node)
            });
        }
    }
    None
}

/// Disjoint sets of the numbers below a bound.
pub struct DisjointSets {
    parents: Vec<usize>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self {
            parents: (0..count).collect(),
        }
    }

    /// The least member of the set that holds `member`.
    pub fn leader(&mut self, mut member: usize) -> usize {
        while self.parents[member] != member {
            self.parents[member] = self.parents[self.parents[member]];
            member = self.parents[member];
        }
        member
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.leader(a), self.leader(b));
        self.parents[a.max(b)] = a.min(b);
    }

    /// Groups `members` by set, keeping their order.
    pub fn sets(&mut self, members: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
        let mut positions = HashMap::new();
        let mut sets: Vec<Vec<usize>> = Vec::new();
        for member in members {
            let position = *positions.entry(self.leader(member)).or_insert(sets.len());
            if position == sets.len() {
                sets.push(Vec::new());
            }
            sets[position].push(member);
        }
        sets
    }
}

/// Gathers sets into batches of about `target` weight; heavier ones stand alone.
///
/// A batch ends where a name's hash says so, not where a running total does. An edit to one set
/// thus moves few boundaries, and the other batches are still found in the cache.
pub fn batch<'a>(
    sets: Vec<Vec<usize>>,
    target: usize,
    weight: impl Fn(usize) -> usize,
    name: impl Fn(usize) -> &'a [u8],
) -> Vec<Vec<usize>> {
    let mut batches = Vec::new();
    let (mut open, mut open_weight) = (Vec::new(), 0);
    for set in sets {
        let set_weight: usize = set.iter().map(|member| weight(*member)).sum();
        if set_weight >= target {
            batches.push(set);
            continue;
        }
        let draw = crate::base::digest::Digest::of(name(set[0])).number() as usize % target;
        open.extend(set);
        open_weight += set_weight;
        if open_weight >= 2 * target || (open_weight >= target / 2 && draw < 2 * set_weight) {
            batches.push(std::mem::take(&mut open));
            open_weight = 0;
        }
    }
    match batches.last_mut() {
        Some(last) if open_weight < target / 4 => last.extend(open),
        _ if !open.is_empty() => batches.push(open),
        _ => {}
    }
    batches.iter_mut().for_each(|batch| batch.sort_unstable());
    batches
}
