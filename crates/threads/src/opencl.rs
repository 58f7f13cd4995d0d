//! OpenCL's built-in functions, which stay calls in code that a driver has yet to link.

use crate::code::{Axis, Barrier, Function, Op, Operand, Statement};

impl Function {
    /// The result of a function that the module does not define. Unless its mangled `symbol` says
    /// otherwise, it depends on the arguments alone.
    pub fn call_driver(&mut self, symbol: &str, arguments: &[Operand]) -> Operand {
        let name = symbol.trim_start_matches("_Z").trim_start_matches(|c: char| c.is_ascii_digit());
        let is_one_of = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_collective =
            is_one_of(&["barrier", "work_group_", "async_work_group_", "wait_group_"]);
        if is_collective {
            self.push(Statement::Barrier(Barrier::Aligned));
        }
        let axis = match *arguments {
            [Operand::Constant(axis @ 0..3)] => Axis::try_from(axis).ok(),
            _ => None,
        };
        let op = match axis {
            Some(axis) if name.starts_with("get_local_id") => Op::ThreadIndex(axis),
            Some(axis) if name.starts_with("get_local_size") => Op::BlockSize(axis),
            Some(axis) if name.starts_with("get_global_id") => return self.global_index(axis),
            _ if name.starts_with("get_group_id") => Op::Mix,
            _ if name.starts_with("atom") || name.contains("_scan_") => Op::Varying,
            _ if name.starts_with("get_") && name.contains("_id") => Op::Varying,
            _ if is_collective => Op::Uniform,
            _ => Op::Mix,
        };
        self.compute(op, 64, arguments)
    }
}
