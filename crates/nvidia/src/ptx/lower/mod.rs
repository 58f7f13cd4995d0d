//! Lowers a linked kernel to the code that [`kernelsmith_threads`] analyses. A statement's origin is
//! the index of its instruction.

mod arithmetic;
mod control;
mod memory;
mod types;

use kernelsmith_threads::code::{self, Function, Label, Op, Operand, Statement, Variable};

use self::types::Type;
use super::header::Storage;
use super::program::{self, Instruction, Program, Signature, Value};

pub(super) const WARP_SIZE: u32 = 32;

/// `notes_accesses` adds what only the rules about addresses need.
pub(super) fn program(program: &Program<'_>, notes_accesses: bool) -> code::Program {
    let mut lowerer = Lowerer {
        program,
        notes_accesses,
        code: Function::default(),
        meanings: vec![None; program.names.len()],
        constants: vec![None; program.names.len()],
        carry: 0,
    };
    let mut result = code::Program::default();
    let mut origin = 0;
    let bodies = program.instructions.chunk_by(|a, b| a.function == b.function);
    for (signature, body) in program.signatures.iter().zip(bodies) {
        lowerer.begin(signature);
        for instruction in body {
            lowerer.code.origin = origin;
            lowerer.add(instruction);
            origin += 1;
        }
        result.functions.push(std::mem::take(&mut lowerer.code));
    }
    result
}

/// What a name stands for.
#[derive(Clone, Copy)]
enum Meaning {
    /// A register, or the variable that holds the address of private memory.
    Variable(Variable),
    /// A special register, or the address of a variable that the block shares.
    Special(Op),
    Label(Label),
}

struct Lowerer<'a> {
    program: &'a Program<'a>,
    notes_accesses: bool,
    /// The function that is being result.
    code: Function,
    /// By value.
    meanings: Vec<Option<Meaning>>,
    /// By value, the constant that was last moved into it. nvcc passes the options of some
    /// instructions so.
    constants: Vec<Option<i64>>,
    /// The carry flag.
    carry: Variable,
}

impl Lowerer<'_> {
    /// A parameter or a result in the `.param` space is private memory, whose address the caller passes.
    fn begin(&mut self, signature: &Signature) {
        self.carry = self.code.variable();
        for &parameter in &signature.parameters {
            self.receive(parameter);
        }
        for &result in &signature.results {
            if self.is_in_memory(result) {
                self.receive(result);
            } else if let Some(variable) = self.register(result) {
                self.code.results.push(variable);
            }
        }
    }

    fn receive(&mut self, value: Value) {
        let variable = self.code.variable();
        self.meanings[value] = Some(Meaning::Variable(variable));
        self.code.parameters.push(variable);
    }

    fn is_in_memory(&self, value: Value) -> bool {
        matches!(self.program.storage[value], Storage::Parameter | Storage::Local)
    }

    fn add(&mut self, instruction: &Instruction<'_>) {
        for &value in &instruction.labels {
            let label = self.label(value);
            self.code.push(Statement::Label(label));
        }
        let name = instruction.opcode.name();
        let Some(guard) = &instruction.guard else { return self.add_unguarded(name, instruction) };
        let condition = self.read(guard, 1);
        if let ("bra", &[target]) = (name, instruction.values(0)) {
            let to = self.label(target);
            return self.code.push(Statement::Branch { condition, to });
        }
        let condition = self.code.not(condition);
        let after = self.code.label();
        self.code.push(Statement::Branch { condition, to: after });
        self.add_unguarded(name, instruction);
        self.code.push(Statement::Label(after));
    }

    fn add_unguarded(&mut self, name: &str, instruction: &Instruction<'_>) {
        match name.as_bytes() {
            b"ld" | b"ldu" => self.load(instruction),
            b"st" => self.store(instruction),
            b"bra" | b"brx" | b"ret" | b"exit" | b"trap" => self.jump(name, instruction),
            b"call" => self.call(instruction),
            b"bar" | b"barrier" => self.barrier(instruction),
            b"shfl" => self.shuffle(instruction),
            b"vote" | b"redux" => {
                let sources = self.sources(instruction, 64);
                self.assign_all(instruction.values(0), Op::AcrossLanes(WARP_SIZE), 64, &sources);
            }
            b"atom" | b"red" | b"cp" | b"ldmatrix" | b"stmatrix" | b"wmma" => {
                self.note_accesses(name, instruction);
                self.add_varying(instruction);
            }
            b"mma" | b"wgmma" | b"movmatrix" | b"tcgen05" | b"mbarrier" | b"activemask"
            | b"elect" | b"match" | b"alloca" => self.add_varying(instruction),
            b"nanosleep" | b"stackrestore" => {}
            _ => self.compute(name, instruction, Type::last_of(instruction.opcode.0)),
        }
    }

    /// For an instruction whose results differ by the thread, whatever it is given.
    fn add_varying(&mut self, instruction: &Instruction<'_>) {
        if instruction.address_position() != Some(0) {
            self.assign_all(instruction.values(0), Op::Varying, 64, &[]);
        }
    }

    /// `shfl.sync.mode.b32 result|in_range, value, lane, width, mask`
    fn shuffle(&mut self, instruction: &Instruction<'_>) {
        let [value, lane] = [self.operand(instruction, 1, 32), self.operand(instruction, 2, 32)];
        let opcode = instruction.opcode;
        let op = match self.known_operand(instruction, 3) {
            _ if opcode.has("bfly") => Op::FromXorLane,
            // The second byte masks the bits of the lane that stay its own.
            Some(width) if opcode.has("idx") => {
                Op::AcrossLanes(1 << (width >> 8 | i64::from(WARP_SIZE)).trailing_zeros())
            }
            _ => Op::FromAnyLane,
        };
        let Some((&result, in_range)) = instruction.values(0).split_first() else { return };
        self.assign(result, op, 32, &[value, lane]);
        self.assign_all(in_range, Op::Varying, 1, &[]);
    }

    fn meaning(&mut self, value: Value) -> Meaning {
        if let Some(known) = self.meanings[value] {
            return known;
        }
        let meaning = match self.program.storage[value] {
            Storage::Register => match special_register(self.program.names[value]) {
                Some(op) => Meaning::Special(op),
                None => Meaning::Variable(self.code.variable()),
            },
            Storage::Parameter | Storage::Local => {
                let address = self.code.variable();
                self.code.assign(address, Op::Private, 64, &[]);
                Meaning::Variable(address)
            }
            Storage::Shared | Storage::DynamicShared | Storage::Module => {
                Meaning::Special(Op::Uniform)
            }
        };
        self.meanings[value] = Some(meaning);
        meaning
    }

    fn label(&mut self, value: Value) -> Label {
        if let Some(Meaning::Label(label)) = self.meanings[value] {
            return label;
        }
        let label = self.code.label();
        self.meanings[value] = Some(Meaning::Label(label));
        label
    }

    fn register(&mut self, value: Value) -> Option<Variable> {
        match self.meaning(value) {
            Meaning::Variable(variable) => Some(variable),
            Meaning::Special(_) | Meaning::Label(_) => None,
        }
    }

    fn value(&mut self, value: Value) -> Operand {
        match self.meaning(value) {
            Meaning::Variable(variable) => Operand::Variable(variable),
            Meaning::Special(Op::Constant(constant)) => Operand::Constant(constant),
            Meaning::Special(op) => self.code.compute(op, 64, &[]),
            Meaning::Label(_) => Operand::Absent,
        }
    }

    /// A vector is a mix of its elements, and an address has its offset added.
    fn read(&mut self, operand: &program::Operand<'_>, bits: u32) -> Operand {
        let mut read = match operand.values[..] {
            [] => {
                return operand
                    .bit_pattern()
                    .map_or(Operand::Absent, |it| Operand::integer(it, bits));
            }
            [only] => self.value(only),
            _ => {
                let mut elements = Vec::new();
                for &value in &operand.values {
                    elements.push(self.value(value));
                }
                self.code.compute(Op::Mix, 64, &elements)
            }
        };
        if operand.is_inverted {
            read = self.code.not(read);
        }
        if operand.number.is_some() {
            read = self.code.offset(read, operand.integer().unwrap_or(0));
        }
        read
    }

    fn operand(&mut self, instruction: &Instruction<'_>, position: usize, bits: u32) -> Operand {
        match instruction.operands.get(position) {
            Some(operand) => self.read(operand, bits),
            None => Operand::Absent,
        }
    }

    /// An operand that is a constant, or a register that holds one.
    fn known_operand(&self, instruction: &Instruction<'_>, position: usize) -> Option<i64> {
        let operand = instruction.operands.get(position)?;
        match operand.values[..] {
            [value] => self.constants[value],
            _ => operand.integer(),
        }
    }

    fn sources(&mut self, instruction: &Instruction<'_>, bits: u32) -> Vec<Operand> {
        let mut sources = Vec::new();
        for operand in instruction.source_operands() {
            sources.push(self.read(operand, bits));
        }
        sources
    }

    fn assign(&mut self, result: Value, op: Op, bits: u32, operands: &[Operand]) {
        let Some(variable) = self.register(result) else { return };
        self.constants[result] = match (op, operands) {
            (Op::Copy, &[Operand::Constant(constant)]) => Some(constant),
            _ => None,
        };
        if !self.program.vectors.is_empty() && self.program.vectors.contains(&result) {
            let element = self.code.compute(op, bits, operands);
            self.code.assign(variable, Op::Mix, 64, &[Operand::Variable(variable), element]);
        } else {
            self.code.assign(variable, op, bits, operands);
        }
    }

    fn assign_all(&mut self, results: &[Value], op: Op, bits: u32, operands: &[Operand]) {
        for &result in results {
            self.assign(result, op, bits, operands);
        }
    }
}

fn special_register(name: &str) -> Option<Op> {
    const VARYING: &[&str] = &["%lanemask", "%warpid", "%clock", "%globaltimer", "%pm"];
    const UNIFORM: &[&str] = &[
        "%cluster",
        "%ncluster",
        "%is_explicit_cluster",
        "%smid",
        "%nsmid",
        "%nwarpid",
        "%gridid",
        "%envreg",
        "%dynamic_smem",
        "%total_smem",
    ];
    let (base, axis) = match name.as_bytes() {
        // The registers of compilers, which are nearly all.
        [b'%', b'r' | b'f', ..] | [b'%', b'p', b'0'..=b'9', ..] => return None,
        [base @ .., b'.', axis @ b'x'..=b'z'] => (base, usize::from(axis - b'x')),
        whole => (whole, 0),
    };
    let is_one_of = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    Some(match base {
        b"%tid" => Op::ThreadIndex(axis),
        b"%ntid" => Op::BlockSize(axis),
        b"%ctaid" => Op::BlockIndex(axis),
        b"%nctaid" => Op::GridSize(axis),
        b"%laneid" => Op::Lane,
        b"WARP_SZ" => Op::Constant(WARP_SIZE.into()),
        _ if is_one_of(VARYING) => Op::Varying,
        // A function's address, as C++ names it.
        _ if is_one_of(UNIFORM) || name.starts_with("_Z") => Op::Uniform,
        _ => return None,
    })
}
