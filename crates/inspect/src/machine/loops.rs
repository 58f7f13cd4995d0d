//! How many loops lie around each instruction of a function.

use std::ops::Range;

use super::Instruction;

/// Each instruction's depth: 0 outside all loops, and `None` if it cannot be reached.
///
/// A depth-first walk enters every cycle at one instruction, its header, and finds the rest of the
/// cycle below that. So a loop is all below a header that leads back to it, also where the compiler
/// has given it several entries.
pub(super) fn depths(code: &[Instruction<'_>]) -> Vec<Option<u32>> {
    let Walk { spans, sources } = Walk::of(code);
    let mut depths: Vec<_> = spans.iter().map(|span| span.as_ref().map(|_| 0)).collect();
    let mut last_header = vec![usize::MAX; code.len()];
    for (header, span) in spans.iter().enumerate() {
        let Some(span) = span else { continue };
        let is_below = |at: &usize| spans[*at].as_ref().is_some_and(|it| span.contains(&it.start));
        let mut pending: Vec<_> = sources[header].iter().copied().filter(is_below).collect();
        while let Some(at) = pending.pop() {
            if std::mem::replace(&mut last_header[at], header) != header {
                depths[at] = depths[at].map(|depth| depth + 1);
                pending.extend(sources[at].iter().copied().filter(is_below));
            }
        }
    }
    depths
}

/// A depth-first walk from the first instruction.
struct Walk {
    /// For each instruction that was reached, the steps from arriving at it to leaving it.
    spans: Vec<Option<Range<usize>>>,
    /// For each instruction, the reached ones that lead to it.
    sources: Vec<Vec<usize>>,
}

impl Walk {
    fn of(code: &[Instruction<'_>]) -> Self {
        let mut walk =
            Self { spans: vec![None; code.len()], sources: vec![Vec::new(); code.len()] };
        let mut path = Vec::new();
        let mut steps = 0;
        let mut entering = (!code.is_empty()).then_some(0);
        loop {
            if let Some(at) = entering.take() {
                walk.spans[at] = Some(steps..steps);
                path.push((at, code[at].successors(at).filter(|next| *next < code.len())));
                steps += 1;
            }
            let Some((at, successors)) = path.last_mut() else { return walk };
            if let Some(next) = successors.next() {
                walk.sources[next].push(*at);
                entering = walk.spans[next].is_none().then_some(next);
            } else {
                walk.spans[*at].iter_mut().for_each(|span| span.end = steps);
                path.pop();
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
