use super::*;

const GIB: u64 = 1 << 30;

fn with_budget(gibibytes: u64) -> Memory {
    Memory::with(Some(gibibytes * GIB), || Some(1000 * GIB))
}

fn cicc(last_peak: Option<u64>) -> Demand {
    Demand::new("cicc".into(), last_peak, 0)
}

/// As many leases as there is room for, up to 16.
fn admitted<'a>(memory: &'a Memory, demand: &Demand) -> Vec<Lease<'a>> {
    std::iter::from_fn(|| memory.try_lease(demand)).take(16).collect()
}

fn finish_with(memory: &Memory, peak: u64) {
    let lease = memory.try_lease(&cicc(None)).unwrap();
    assert!(!lease.must_give_way(peak));
    lease.finish();
}

#[test]
fn last_times_peak_decides_how_many_start_and_one_always_does() {
    for (available, count) in [
        ((|| Some(13 * GIB)) as fn() -> _, 3),
        (|| Some(0), 1),
        (|| Some(1000 * GIB), 16),
        (|| None, 16),
    ] {
        assert_eq!(admitted(&Memory::with(None, available), &cicc(Some(4 * GIB))).len(), count);
    }
    assert_eq!(admitted(&with_budget(9), &cicc(Some(4 * GIB))).len(), 2);
}

#[test]
fn without_a_history_siblings_decide_as_they_grow_and_other_stages_do_not() {
    let memory = with_budget(13);
    let first = memory.try_lease(&cicc(None)).unwrap();
    assert_eq!(admitted(&memory, &cicc(None)).len(), 16);
    assert!(!first.must_give_way(4 * GIB));
    assert!(memory.try_lease(&cicc(None)).is_some());
    assert_eq!(admitted(&memory, &Demand::new("ptxas".into(), None, 0)).len(), 16);
    first.finish();
    assert_eq!(admitted(&memory, &cicc(None)).len(), 3);
}

#[test]
fn what_a_command_is_known_to_need_counts_before_any_has_run() {
    assert_eq!(admitted(&with_budget(9), &Demand::new("ptxas".into(), None, 4 * GIB)).len(), 2);
}

#[test]
fn one_giant_does_not_hold_up_many_small_files() {
    let memory = with_budget(13);
    for peak in [10 * GIB, 1, 1, 1, 1] {
        finish_with(&memory, peak);
    }
    assert_eq!(admitted(&memory, &cicc(None)).len(), 16);
}

#[test]
fn the_youngest_gives_way_until_the_rest_fit_and_the_oldest_never_does() {
    for (budget, survivors) in [(13, 3), (1, 1)] {
        let memory = with_budget(budget);
        let mut leases: Vec<_> =
            admitted(&memory, &cicc(Some(1))).into_iter().enumerate().collect();
        let mut stopped = Vec::new();
        for bytes in (1..=64).map(|step| step * GIB / 16) {
            while let Some(at) = leases.iter().position(|(_, it)| it.must_give_way(bytes)) {
                stopped.extend(leases.remove(at).1.give_way());
            }
        }
        assert!(leases.iter().map(|(age, _)| *age).eq(0..survivors));
        assert!(memory.try_lease(stopped.last().unwrap()).is_none());
        drop(leases);
        assert!(memory.try_lease(stopped.last().unwrap()).is_some());
    }
}

#[test]
fn a_killed_command_gets_half_the_neighbours_each_time_until_it_has_run_alone() {
    let memory = Memory::with(None, || None);
    let mut demand = Some(cicc(None));
    let mut neighbours = Vec::new();
    while let Some(attempt) = demand {
        let lease = memory.lease(&attempt, 0);
        neighbours.push(admitted(&memory, &cicc(None)).len());
        demand = lease.with_fewer_beside();
    }
    assert_eq!(neighbours, [16, 8, 4, 2, 1, 0]);
}
