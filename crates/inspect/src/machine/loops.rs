//! How many loops lie around each instruction of a function.

use super::Instruction;

/// Each instruction's depth: 0 outside all loops, and `None` if it cannot be reached.
///
/// A depth-first walk enters every cycle at one instruction, its header, and finds the rest of the
/// cycle below that. So a loop is all below a header that leads back to it, also where the compiler
/// has given it several entries.
pub(super) fn depths(code: &[Instruction<'_>]) -> Vec<Option<u32>> {
    let walk = Walk::of(code);
    let mut depths = Vec::new();
    for span in &walk.spans {
        depths.push(span.map(|_| 0));
    }
    let mut last_header = vec![usize::MAX; code.len()];
    let mut pending = Vec::new();
    for header in 0..code.len() {
        let Some(span) = walk.spans[header] else { continue };
        walk.push_sources_within(span, header, &mut pending);
        while let Some(at) = pending.pop() {
            if last_header[at] != header {
                last_header[at] = header;
                depths[at] = depths[at].map(|depth| depth + 1);
                walk.push_sources_within(span, at, &mut pending);
            }
        }
    }
    depths
}

/// A depth-first walk from the first instruction.
struct Walk {
    /// `None` for an instruction that was not reached.
    spans: Vec<Option<Span>>,
    /// For each instruction, the reached ones that lead to it.
    sources: Vec<Vec<usize>>,
}

/// How many instructions the walk had entered when it arrived at one, and when it left it.
#[derive(Clone, Copy)]
struct Span {
    arrived: usize,
    left: usize,
}

/// An instruction that the walk has not left yet.
struct Visit {
    at: usize,
    successors_done: usize,
}

impl Walk {
    fn of(code: &[Instruction<'_>]) -> Self {
        let mut spans = vec![None; code.len()];
        let mut sources = vec![Vec::new(); code.len()];
        if code.is_empty() {
            return Self { spans, sources };
        }
        spans[0] = Some(Span { arrived: 0, left: 0 });
        let mut path = vec![Visit { at: 0, successors_done: 0 }];
        let mut entered = 1;
        while let Some(visit) = path.last_mut() {
            let at = visit.at;
            let Some(next) = code[at].successor(at, visit.successors_done) else {
                if let Some(span) = &mut spans[at] {
                    span.left = entered;
                }
                path.pop();
                continue;
            };
            visit.successors_done += 1;
            if next >= code.len() {
                continue;
            }
            sources[next].push(at);
            if spans[next].is_none() {
                spans[next] = Some(Span { arrived: entered, left: entered });
                path.push(Visit { at: next, successors_done: 0 });
                entered += 1;
            }
        }
        Self { spans, sources }
    }

    /// Adds to `pending` the instructions that lead to `at`, and that were entered within `span`.
    fn push_sources_within(&self, span: Span, at: usize, pending: &mut Vec<usize>) {
        for &source in &self.sources[at] {
            if let Some(Span { arrived, .. }) = self.spans[source]
                && span.arrived <= arrived
                && arrived < span.left
            {
                pending.push(source);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depths_of(successors: &[&[usize]]) -> Vec<Option<u32>> {
        let jump = |to: &&[usize]| Instruction { jumps: to.to_vec(), ..Instruction::default() };
        depths(&successors.iter().map(jump).collect::<Vec<_>>())
    }

    #[test]
    fn loops_nest_and_two_ways_back_are_one_loop() {
        let nested = depths_of(&[&[1], &[2], &[3], &[2, 4], &[1, 5], &[1, 6], &[], &[7]]);
        assert_eq!(nested, [Some(0), Some(1), Some(2), Some(2), Some(1), Some(1), Some(0), None]);
    }

    #[test]
    fn a_backward_jump_that_closes_no_cycle_is_no_loop() {
        assert_eq!(depths_of(&[&[2], &[], &[1]]), [Some(0); 3]);
    }

    #[test]
    fn an_instruction_has_a_depth_exactly_if_it_can_reach_itself() {
        let mut in_loops = 0;
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut edges = |_| (0..random.usize(1..3)).map(|_| random.usize(..14)).collect();
            let graph: Vec<Vec<usize>> = (0..12).map(&mut edges).collect();
            let found = depths_of(&graph.iter().map(Vec::as_slice).collect::<Vec<_>>());
            for (at, depth) in found.iter().enumerate().filter(|(_, depth)| depth.is_some()) {
                let mut reached = graph[at].clone();
                for _ in 0..12 {
                    let more = reached.iter().filter_map(|it| graph.get(*it)).flatten();
                    reached.extend(more.copied().collect::<kernelsmith_model::SortedSet<_>>());
                }
                assert_eq!(*depth > Some(0), reached.contains(&at), "seed {seed}");
                in_loops += usize::from(*depth > Some(0));
            }
        }
        assert!(in_loops > 500, "{in_loops}");
    }
}
