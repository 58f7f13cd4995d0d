//! The pending steps of a data-flow analysis.

/// A set of indices that gives up its lowest first. The program's own order takes the fewest rounds.
pub struct Worklist {
    /// A bit for each index.
    words: Vec<u64>,
    /// A bit for each of `words` that is not zero.
    summary: Vec<u64>,
    /// All of `summary` before this is zero.
    start: usize,
}

impl Worklist {
    /// An empty list for the indices below `count`.
    pub fn new(count: usize) -> Self {
        let words = count.div_ceil(64);
        Self { words: vec![0; words], summary: vec![0; words.div_ceil(64)], start: 0 }
    }

    pub fn insert(&mut self, index: usize) {
        let word = index / 64;
        self.words[word] |= 1 << (index % 64);
        self.summary[word / 64] |= 1 << (word % 64);
        self.start = self.start.min(word / 64);
    }

    pub fn insert_all(&mut self, indices: &[usize]) {
        for &index in indices {
            self.insert(index);
        }
    }

    pub fn pop_first(&mut self) -> Option<usize> {
        while *self.summary.get(self.start)? == 0 {
            self.start += 1;
        }
        let word = self.start * 64 + self.summary[self.start].trailing_zeros() as usize;
        let bit = self.words[word].trailing_zeros() as usize;
        self.words[word] &= !(1 << bit);
        if self.words[word] == 0 {
            self.summary[self.start] &= !(1 << (word % 64));
        }
        Some(word * 64 + bit)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Worklist;

    #[test]
    fn a_worklist_does_what_an_ordered_set_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 64, 65, 10_000] {
            let mut list = Worklist::new(count);
            let mut set = BTreeSet::new();
            for _ in 0..5000 {
                if random.bool() {
                    let index = random.usize(..count);
                    list.insert(index);
                    set.insert(index);
                } else {
                    assert_eq!(list.pop_first(), set.pop_first());
                }
            }
        }
        assert_eq!(Worklist::new(0).pop_first(), None);
    }
}
