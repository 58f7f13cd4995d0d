use super::*;

fn graph(successors: &[&[Node]]) -> Graph {
    Graph::new(successors.iter().map(|to| to.to_vec()).collect())
}

fn depths(graph: &Graph) -> Vec<Option<u32>> {
    let loops = Loops::of(graph);
    let nodes = 0..graph.successors.len();
    nodes.map(|node| graph.is_reached(node).then(|| loops.depth(node))).collect()
}

fn random_graphs() -> impl Iterator<Item = (u64, Graph)> {
    (0..300).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let edges = |_| (0..random.usize(1..3)).map(|_| random.usize(..14)).collect();
        let mut successors: Vec<Vec<Node>> = (0..12).map(edges).collect();
        successors.resize(14, Vec::new());
        (seed, Graph::new(successors))
    })
}

#[test]
fn loops_nest_and_two_ways_back_are_one_loop() {
    let nested = graph(&[&[1], &[2], &[3], &[2, 4], &[1, 5], &[1, 6], &[], &[7]]);
    let expected = [Some(0), Some(1), Some(2), Some(2), Some(1), Some(1), Some(0), None];
    assert_eq!(depths(&nested), expected);
    assert_eq!(Loops::of(&nested).left(3, 6), [2, 1]);
    assert_eq!(Loops::of(&nested).left(3, 5), [2]);
}

#[test]
fn a_backward_jump_that_closes_no_cycle_is_no_loop() {
    assert_eq!(depths(&graph(&[&[2], &[], &[1]])), [Some(0); 3]);
}

#[test]
fn a_node_is_in_a_loop_exactly_if_it_can_reach_itself() {
    let mut in_loops = 0;
    for (seed, graph) in random_graphs() {
        let loops = Loops::of(&graph);
        for &node in &graph.order {
            let reached = first_reaching(&graph.successors, &graph.successors[node]);
            assert_eq!(loops.depth(node) > 0, reached[node].is_some(), "seed {seed}");
            in_loops += usize::from(loops.depth(node) > 0);
        }
    }
    assert!(in_loops > 500, "{in_loops}");
}

#[test]
fn a_node_dominates_exactly_those_that_cannot_be_reached_without_it() {
    let mut dominated = 0;
    for (seed, graph) in random_graphs() {
        let dominators = Dominators::of(&graph);
        let frontiers = dominators.frontiers(&graph);
        for &removed in &graph.order {
            let mut rest = graph.successors.clone();
            rest[removed].clear();
            let reached = first_reaching(&rest, &[0]);
            for &node in &graph.order {
                let is_cut_off = reached[node].is_none();
                let expected = is_cut_off || node == removed;
                assert_eq!(dominators.dominates(removed, node), expected, "seed {seed}");
                let mut sources = graph.predecessors[node].iter();
                let borders = sources.any(|&source| dominators.dominates(removed, source));
                assert_eq!(frontiers[removed].contains(&node), borders && !is_cut_off, "{seed}");
                dominated += usize::from(is_cut_off);
            }
        }
    }
    assert!(dominated > 1000, "{dominated}");
}

#[test]
fn a_loop_comes_whole_before_what_follows_it() {
    // 1 heads a loop through 2 and 3. The walk leaves it for 4 from 2, after it has finished 3.
    let graph = Graph::new(vec![vec![1], vec![3, 2], vec![3, 4], vec![1], vec![]]);
    assert_eq!(graph.order, [0, 1, 2, 4, 3]);
    assert_eq!(Loops::of(&graph).nested_order(&graph), [0, 1, 2, 3, 4]);
}
