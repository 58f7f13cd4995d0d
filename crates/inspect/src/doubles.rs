//! The rule by which double-precision arithmetic looks unintended.
//!
//! Doubles that flow into each other form a web. A web is intended if any of its values is an
//! argument, or is loaded or stored. Otherwise it is a stray if it starts or ends in floats, and is
//! not all the toolkit's work.
//!
//! Each reader numbers its own values, and says which of them flow into each other.

/// What is known of one web.
#[derive(Clone, Copy, Default)]
pub struct Web {
    /// One of its values is an argument, or is loaded or stored.
    pub is_intended: bool,
    /// One of its values is converted to or from a narrower floating-point type.
    pub meets_floats: bool,
    /// One of its operations is written outside the toolkit's headers.
    pub is_authors: bool,
}

/// Disjoint sets of values.
pub struct Webs {
    parents: Vec<usize>,
    /// Valid for the root of each set.
    facts: Vec<Web>,
    operations: Vec<Operation>,
}

struct Operation {
    instruction: usize,
    /// Any one of its values.
    value: usize,
}

impl Webs {
    /// Each of the values below `count` is a web of its own.
    pub fn new(count: usize) -> Self {
        Self {
            parents: (0..count).collect(),
            facts: vec![Web::default(); count],
            operations: Vec::new(),
        }
    }

    /// The web that `value` is in.
    pub fn of(&mut self, value: usize) -> &mut Web {
        let root = self.root(value);
        &mut self.facts[root]
    }

    /// Makes one web of those of two values.
    pub fn join(&mut self, one: usize, other: usize) {
        let kept = self.root(one);
        let absorbed = self.root(other);
        let Web { is_intended, meets_floats, is_authors } = self.facts[absorbed];
        let web = &mut self.facts[kept];
        web.is_intended |= is_intended;
        web.meets_floats |= meets_floats;
        web.is_authors |= is_authors;
        self.parents[absorbed] = kept;
    }

    /// Notes that the instruction at an index computes in the web of `value`.
    pub fn add_operation(&mut self, instruction: usize, value: usize) {
        self.operations.push(Operation { instruction, value });
    }

    /// The instructions of the operations in stray webs, in the order in which they were added.
    pub fn strays(mut self) -> Vec<usize> {
        let mut strays = Vec::new();
        for Operation { instruction, value } in std::mem::take(&mut self.operations) {
            let web = self.of(value);
            if web.meets_floats && web.is_authors && !web.is_intended {
                strays.push(instruction);
            }
        }
        strays
    }

    fn root(&mut self, mut value: usize) -> usize {
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::Webs;

    #[test]
    fn one_intended_value_excuses_its_whole_web_and_no_other() {
        let mut webs = Webs::new(5);
        for value in [0, 3] {
            webs.of(value).meets_floats = true;
            webs.of(value + 1).is_authors = true;
            webs.add_operation(10 + value, value);
            webs.join(value, value + 1);
        }
        webs.of(2).is_intended = true;
        webs.join(1, 2);
        assert_eq!(webs.strays(), [13]);
    }
}
