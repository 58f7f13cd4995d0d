//! Lowers calls: of functions, and of the intrinsics through which a thread learns its place.

use kernelsmith_threads::code::{Barrier, Op, Operand, Sign, Statement};

use super::lower::{Lowerer, value_of};
use super::syntax::{self, words};
use super::types::bits;

/// What a value is known to be. The sizes of a launch are read from memory, at fixed places.
#[derive(Clone, Copy)]
pub(super) enum Known {
    /// An address in the dispatch packet.
    Dispatch(i64),
    /// An address in the hidden arguments.
    Implicit(i64),
    /// This constant, except in a last block that is not whole.
    Mostly(i64),
    Launch(Op),
}

impl Known {
    pub(super) fn moved(self, bytes: i64) -> Option<Self> {
        match self {
            Self::Dispatch(offset) => Some(Self::Dispatch(offset.checked_add(bytes)?)),
            Self::Implicit(offset) => Some(Self::Implicit(offset.checked_add(bytes)?)),
            Self::Mostly(_) | Self::Launch(_) => None,
        }
    }

    /// The size of the launch that an integer of `bits` at this address is.
    pub(super) const fn loaded(self, bits: u32) -> Option<Op> {
        Some(match (self, bits) {
            (Self::Dispatch(4) | Self::Implicit(12), 16) => Op::BlockSize(0),
            (Self::Dispatch(6) | Self::Implicit(14), 16) => Op::BlockSize(1),
            (Self::Dispatch(8) | Self::Implicit(16), 16) => Op::BlockSize(2),
            (Self::Dispatch(12) | Self::Implicit(0), 32) => Op::GridSize(0),
            (Self::Dispatch(16) | Self::Implicit(4), 32) => Op::GridSize(1),
            (Self::Dispatch(20) | Self::Implicit(8), 32) => Op::GridSize(2),
            _ => return None,
        })
    }
}

impl<'a> Lowerer<'a> {
    /// `text` is all of a call after its opcode.
    pub(super) fn call(&mut self, result: &'a str, text: &'a str) -> Operand {
        // The constraints of inline assembly come after a comma, and the arguments after them.
        let line = self.module.lines[self.code.origin];
        let is_assembly = words(text).contains(&"asm");
        let whole =
            words(if is_assembly { line.split(", !").next().unwrap_or(line) } else { text });
        let Some((before, name, arguments)) = syntax::call(&whole) else { return Operand::Absent };
        let width = before.last().and_then(|ty| bits(ty)).unwrap_or(64);
        let operands = self.read_all(&arguments);

        let function = self.module.function(name);
        if let Some(callee) = self.reached.iter().position(|&other| Some(other) == function) {
            let result = self.code.variable();
            self.code.push(Statement::Call { callee, arguments: operands, results: vec![result] });
            return Operand::Variable(result);
        }
        let may_wait = if is_assembly {
            line.contains("s_barrier")
        } else {
            name.starts_with('%') && self.module.has_waiting_callee
        };
        if may_wait {
            self.code.push(Statement::Barrier(Barrier::Aligned));
        }
        if let Some(symbol) = name.strip_prefix('@')
            && !symbol.starts_with("llvm.")
        {
            return self.code.call_driver(symbol, &operands);
        }
        if let Some(intrinsic) = name.strip_prefix("@llvm.amdgcn.") {
            return self.of_gpu(result, intrinsic, width, &operands);
        }
        let op = match name.strip_prefix("@llvm.").and_then(|rest| rest.split('.').next()) {
            Some("lifetime" | "dbg" | "assume" | "experimental" | "invariant") => {
                return Operand::Absent;
            }
            Some("memcpy" | "memmove" | "memset") => return self.fill(name, &operands),
            Some("umin") => {
                // A last block that is not whole is smaller.
                let known = arguments.iter().find_map(|it| self.known.get(value_of(it)));
                match known {
                    Some(&Known::Launch(size @ Op::BlockSize(_))) => {
                        return self.code.compute(size, width, &[]);
                    }
                    _ => Op::Minimum(Sign::Unsigned),
                }
            }
            Some("smin") => Op::Minimum(Sign::Signed),
            Some("umax") => Op::Maximum(Sign::Unsigned),
            Some("smax") => Op::Maximum(Sign::Signed),
            _ => Op::Mix,
        };
        let is_integer = before.last().is_some_and(|ty| bits(ty).is_some());
        self.code.compute(if is_integer { op } else { Op::Mix }, width, &operands)
    }

    /// `memcpy(to, from, bytes)` or `memset(to, byte, bytes)`.
    fn fill(&mut self, name: &str, operands: &[Operand]) -> Operand {
        if let [address, mut value, length, ..] = *operands {
            let bytes = match length {
                Operand::Constant(bytes) => bytes.try_into().unwrap_or(u32::MAX),
                _ => u32::MAX,
            };
            if !name.contains("memset") {
                value = self.code.compute(Op::Load { bytes }, 64, &[value]);
            }
            self.code.push(Statement::Store { address, bytes, value });
        }
        Operand::Absent
    }

    fn of_gpu(&mut self, result: &'a str, name: &str, width: u32, operands: &[Operand]) -> Operand {
        const ALL_LANES: Operand = Operand::Constant(-1);
        let across = Op::AcrossLanes(self.warp_size);
        let parts: Vec<&str> = name.split('.').collect();
        let axis = |name: &str| usize::from(name == "y") + 2 * usize::from(name == "z");
        let op = match (&parts[..], operands) {
            (["workitem", "id", name], _) => Op::ThreadIndex(axis(name)),
            (["workgroup", "id", name], _) => Op::BlockIndex(axis(name)),
            (["dispatch" | "implicitarg", "ptr"], _) => {
                let is_packet = parts[0] == "dispatch";
                self.known.insert(
                    result,
                    if is_packet { Known::Dispatch(0) } else { Known::Implicit(0) },
                );
                Op::Uniform
            }
            (["s", "barrier"] | ["s", "barrier", "wait"], _) => {
                self.code.push(Statement::Barrier(Barrier::Aligned));
                return Operand::Absent;
            }
            (["endpgm"], _) => {
                self.code.push(Statement::Exit);
                return Operand::Absent;
            }
            (["mbcnt", "lo"], &[ALL_LANES, Operand::Constant(0)]) => {
                return self.code.compute(Op::Lane, width, &[]);
            }
            (["mbcnt", "hi"], &[ALL_LANES, lane]) => return lane,
            (["ds", "bpermute"], &[lane, value]) => {
                return self.code.compute(across, width, &[value, lane]);
            }
            (["icmp" | "fcmp", ..], _) => {
                let compared = self.code.compute(Op::Mix, 1, operands);
                return self.code.compute(across, width, &[compared]);
            }
            (["ballot" | "readlane" | "readfirstlane", ..] | ["wave", "reduce", ..], _) => across,
            _ if varies(name) => Op::Varying,
            _ => Op::Mix,
        };
        self.code.compute(op, width, operands)
    }
}

/// Whether an intrinsic's result differs between threads that give the same operands.
fn varies(name: &str) -> bool {
    const PARTS: &[&str] = &[
        "atomic",
        "mbcnt",
        "dpp",
        "ds.",
        "permlane",
        "mfma",
        "wmma",
        "writelane",
        "memtime",
        "getreg",
    ];
    PARTS.iter().any(|part| name.contains(part))
}
