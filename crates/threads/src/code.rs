//! The code that the readers lower a kernel to. It keeps integers, control flow and addresses, and of
//! everything else only what depends on what.

use kernelsmith_model::{AccessKind, MemorySpace};

use crate::arithmetic;

/// A register. It belongs to one function, and may be assigned many times.
pub type Variable = usize;
/// A place to jump to. It belongs to one function.
pub type Label = usize;
/// What a statement was made from, in the reader's own numbering.
pub type Origin = usize;
/// 0 for x, 1 for y and 2 for z.
pub type Axis = usize;

/// A kernel, and then the functions that it may call.
#[derive(Default)]
pub struct Program {
    pub functions: Vec<Function>,
}

/// Variables and labels are numbered from 0, and a variable that is never assigned has no value.
#[derive(Default)]
pub struct Function {
    /// Those of a kernel are the same for the block.
    pub parameters: Vec<Variable>,
    /// The variables that hold the results when it returns.
    pub results: Vec<Variable>,
    pub(crate) code: Vec<(Statement, Origin)>,
    pub(crate) variables: usize,
    pub(crate) labels: usize,
    pub(crate) has_private_memory: bool,
    /// That of the statements to come.
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Absent,
    Variable(Variable),
    Constant(i64),
}

impl Operand {
    /// The low `bits` of `value`.
    pub const fn integer(value: i64, bits: u32) -> Self {
        Self::Constant(arithmetic::extend(value, bits, Sign::Signed))
    }
}

#[derive(Clone, Debug)]
pub enum Statement {
    /// `bits` is the width at which `op` works: for a comparison, that of its operands.
    Compute {
        result: Variable,
        op: Op,
        bits: u32,
        operands: [Operand; 3],
    },
    /// Writes memory that may be the thread's own. A reader leaves out all other stores.
    Store {
        address: Operand,
        bytes: u32,
        value: Operand,
    },
    /// Notes an access for the rules about addresses, and has no effect.
    Access {
        access: Access,
        address: Operand,
    },
    Barrier(Barrier),
    /// `callee` is an index of [`Program::functions`].
    Call {
        callee: usize,
        arguments: Vec<Operand>,
        results: Vec<Variable>,
    },
    Label(Label),
    Jump(Label),
    /// Jumps unless `condition` is zero.
    Branch {
        condition: Operand,
        to: Label,
    },
    Return,
    /// Ends the thread, also in a callee.
    Exit,
    /// Ends the launch, or is never reached.
    Trap,
}

/// A barrier for all threads of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    /// The threads must all be at this instruction.
    Aligned,
    /// The threads may be at different instructions of this kind.
    Unaligned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// `None` for a generic address.
    pub space: Option<MemorySpace>,
    pub kind: AccessKind,
    /// For each thread.
    pub bytes: u32,
    /// How many of a warp's first threads give an address.
    pub threads: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Signed,
    Unsigned,
}

/// A comparison gives 0 or -1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    ThreadIndex(Axis),
    BlockSize(Axis),
    BlockIndex(Axis),
    GridSize(Axis),
    /// The thread's index in its warp.
    Lane,
    /// A value that the whole block has, whatever its operands: an argument, or a vote at a barrier.
    Uniform,
    /// A value that may differ from thread to thread, whatever its operands: that of an atomic.
    Varying,
    /// Any function of the operands. That includes a read of memory that the block shares.
    Mix,
    /// Any function of two operands whose order does not matter, such as a sum of floats.
    Combine,
    /// Reads memory that never changes, such as that of the arguments.
    Lookup,
    /// The address of a piece of the thread's own memory.
    Private,
    /// Reads memory that may be the thread's own.
    Load {
        bytes: u32,
    },

    Copy,
    /// Keeps the low bits.
    Truncate,
    Extend {
        from: u32,
        sign: Sign,
    },
    Add,
    Subtract,
    Multiply,
    Divide(Sign),
    Remainder(Sign),
    Minimum(Sign),
    Maximum(Sign),
    ShiftLeft,
    ShiftRight(Sign),
    And,
    Or,
    Xor,
    Equal,
    Less(Sign),
    /// The second operand unless the first is zero, and else the third.
    Select,

    /// One value for each group of so many lanes, from the first operand of its lanes. The other
    /// operands say which lanes those are.
    AcrossLanes(u32),
    /// The first operand of the lane whose index differs by the bits of the second.
    FromXorLane,
    /// The first operand of any lane of the warp.
    FromAnyLane,

    /// Readers make neither of these two.
    Constant(i64),
    Phi,
}

impl Function {
    /// A function whose first `variables` and `labels` the reader numbers itself.
    pub fn new(variables: usize, labels: usize) -> Self {
        Self { variables, labels, ..Self::default() }
    }

    pub fn variable(&mut self) -> Variable {
        self.variables += 1;
        self.variables - 1
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    pub fn push(&mut self, statement: Statement) {
        self.has_private_memory |= matches!(statement, Statement::Compute { op: Op::Private, .. });
        self.code.push((statement, self.origin));
    }

    /// Only an `op` that treats its operands alike, as [`Op::Mix`] does, can have more than three.
    pub fn assign(&mut self, result: Variable, op: Op, bits: u32, operands: &[Operand]) {
        use Operand::Absent;
        let operands = match *operands {
            [] => [Absent; 3],
            [a] => [a, Absent, Absent],
            [a, b] => [a, b, Absent],
            [a, b, c] => [a, b, c],
            [a, b, mut rest, ref others @ ..] => {
                for &other in others {
                    rest = self.compute(Op::Mix, bits, &[rest, other]);
                }
                [a, b, rest]
            }
        };
        self.push(Statement::Compute { result, op, bits, operands });
    }

    /// Assigns to a new variable.
    pub fn compute(&mut self, op: Op, bits: u32, operands: &[Operand]) -> Operand {
        let result = self.variable();
        self.assign(result, op, bits, operands);
        Operand::Variable(result)
    }

    pub fn copy(&mut self, result: Variable, value: Operand) {
        self.assign(result, Op::Copy, 64, &[value]);
    }

    pub fn not(&mut self, condition: Operand) -> Operand {
        self.compute(Op::Xor, 1, &[condition, Operand::Constant(-1)])
    }

    /// `value`, which has `from` bits, with `bits`.
    pub fn extend(&mut self, value: Operand, from: u32, sign: Sign, bits: u32) -> Operand {
        match value {
            Operand::Constant(constant) => {
                Operand::Constant(arithmetic::extend(constant, from, sign))
            }
            _ => self.compute(Op::Extend { from, sign }, bits, &[value]),
        }
    }

    /// The thread's index in the grid.
    pub fn global_index(&mut self, axis: Axis) -> Operand {
        let block = self.compute(Op::BlockIndex(axis), 64, &[]);
        self.index_within(block, axis)
    }

    /// `outer` times the block's size along `axis`, plus the thread's index along it.
    pub fn index_within(&mut self, outer: Operand, axis: Axis) -> Operand {
        let size = self.compute(Op::BlockSize(axis), 64, &[]);
        let index = self.compute(Op::ThreadIndex(axis), 64, &[]);
        let start = self.compute(Op::Multiply, 64, &[outer, size]);
        self.compute(Op::Add, 64, &[start, index])
    }

    /// `address` plus `bytes`.
    pub fn offset(&mut self, address: Operand, bytes: i64) -> Operand {
        if bytes == 0 {
            return address;
        }
        self.compute(Op::Add, 64, &[address, Operand::Constant(bytes)])
    }

    /// `address` plus `index` times `stride`.
    pub fn element(&mut self, address: Operand, index: Operand, stride: i64) -> Operand {
        if let Operand::Constant(index) = index {
            return self.offset(address, index.wrapping_mul(stride));
        }
        let bytes = self.compute(Op::Multiply, 64, &[index, Operand::Constant(stride)]);
        self.compute(Op::Add, 64, &[address, bytes])
    }

    /// A comparison of integers, by the name that PTX and LLVM both give it: `eq`, `lt` and so on.
    pub fn compare(
        &mut self,
        relation: &str,
        sign: Sign,
        bits: u32,
        a: Operand,
        b: Operand,
    ) -> Operand {
        let holds = match relation {
            "eq" | "ne" => self.compute(Op::Equal, bits, &[a, b]),
            "lt" | "ge" => self.compute(Op::Less(sign), bits, &[a, b]),
            "gt" | "le" => self.compute(Op::Less(sign), bits, &[b, a]),
            _ => return self.compute(Op::Mix, 1, &[a, b]),
        };
        if matches!(relation, "ne" | "ge" | "le") { self.not(holds) } else { holds }
    }

    /// One case of a switch.
    pub fn jump_if_equal(&mut self, selector: Operand, bits: u32, case: i64, to: Label) {
        let condition = self.compute(Op::Equal, bits, &[selector, Operand::Constant(case)]);
        self.push(Statement::Branch { condition, to });
    }
}

impl Statement {
    pub(crate) fn operands(&self) -> [Operand; 3] {
        use Operand::Absent;
        match *self {
            Self::Compute { operands, .. } => operands,
            Self::Store { address, value, .. } => [address, value, Absent],
            Self::Access { address: operand, .. } | Self::Branch { condition: operand, .. } => {
                [operand, Absent, Absent]
            }
            _ => [Absent; 3],
        }
    }
}
