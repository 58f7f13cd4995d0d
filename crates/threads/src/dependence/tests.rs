use super::*;

const THREADS: usize = 128;
const OPS: &[Op] = &[
    Op::Add,
    Op::Subtract,
    Op::Multiply,
    Op::And,
    Op::Or,
    Op::Xor,
    Op::ShiftLeft,
    Op::ShiftRight(Sign::Signed),
    Op::ShiftRight(Sign::Unsigned),
    Op::Divide(Sign::Signed),
    Op::Divide(Sign::Unsigned),
    Op::Remainder(Sign::Signed),
    Op::Remainder(Sign::Unsigned),
    Op::Minimum(Sign::Signed),
    Op::Equal,
    Op::Less(Sign::Signed),
    Op::Less(Sign::Unsigned),
    Op::Truncate,
];

fn thread() -> Dependence {
    Dependence::Linear(Linear::index(IndexBits::of_axis(0, THREADS.ilog2())))
}

fn with(op: Op, a: &Dependence, b: i64) -> Dependence {
    Dependence::of(op, 32, [a, &Dependence::constant(b), &Dependence::UNIFORM])
}

#[test]
fn the_lane_and_the_warp_are_told_apart() {
    let lanes = IndexBits::of_axis(0, 5);
    let warps = thread().bits() - lanes;
    assert_eq!(with(Op::And, &thread(), 31).bits(), lanes);
    assert_eq!(with(Op::And, &thread(), -32).bits(), warps);
    assert_eq!(with(Op::Divide(Sign::Unsigned), &thread(), 32).bits(), warps);
    assert_eq!(with(Op::Less(Sign::Signed), &thread(), 96).bits(), warps);
    assert_eq!(with(Op::Less(Sign::Signed), &thread(), 97).bits(), thread().bits());
}

#[test]
fn a_bound_that_is_a_multiple_of_the_block_is_passed_by_all_threads_at_once() {
    let tile = with(Op::Multiply, &Dependence::UNIFORM, 128);
    let index = Dependence::of(Op::Add, 32, [&tile, &thread(), &Dependence::UNIFORM]);
    assert_eq!(with(Op::Less(Sign::Signed), &index, 1024), Dependence::UNIFORM);
    assert_eq!(with(Op::Less(Sign::Signed), &index, 1001).bits(), thread().bits());
    assert_eq!(with(Op::ShiftRight(Sign::Unsigned), &index, 7), Dependence::UNIFORM);
}

#[test]
fn threads_that_agree_in_the_bits_of_a_random_expression_have_the_same_value() {
    const CONSTANTS: &[i64] = &[-32, -5, -1, 1, 2, 3, 5, 7, 31, 32, 64, 96, 128, 255, 0x7654_3211];
    let mut narrowed = 0;
    for seed in 0..3000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pool = vec![(thread(), (0..).take(THREADS).collect::<Vec<i64>>())];
        for _ in 0..6 {
            let constant = *random.choice(CONSTANTS).unwrap();
            let constant = (Dependence::constant(constant), vec![constant; THREADS]);
            let a = random.choice(&pool).unwrap();
            let b = if random.bool() { &constant } else { random.choice(&pool).unwrap() };
            let op = *random.choice(OPS).unwrap();
            let bits = if op == Op::Truncate { 8 } else { 32 };
            let values = (0..THREADS).map(|thread| fold(op, bits, a.1[thread], b.1[thread], 0));
            let Some(values) = values.collect::<Option<Vec<_>>>() else { continue };
            let result = Dependence::of(op, bits, [&a.0, &b.0, &Dependence::UNIFORM]);
            let mask: usize = result.bits().into_iter().map(|bit| 1 << bit).sum();
            for thread in 0..THREADS {
                assert_eq!(
                    values[thread],
                    values[thread & mask],
                    "seed {seed}: {op:?} {a:?} {b:?}"
                );
            }
            narrowed += usize::from(result.bits() != a.0.bits() | b.0.bits());
            pool.push((result, values));
        }
    }
    assert!(narrowed > 1000, "{narrowed}");
}
