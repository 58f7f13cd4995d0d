//! Lowers a function to the code that [`kernelsmith_threads`] analyses. A statement's origin is the
//! index of its line.

use std::collections::HashMap;

use kernelsmith_model::{AccessKind, MemorySpace};
use kernelsmith_threads::code::{Access, Function, Label, Op, Operand, Sign, Statement, Variable};

use super::intrinsics::Known;
use super::module::Module;
use super::syntax::{debug_place, inside, items, words};
use super::types::{address_space, bits};

/// The words that stand between an opcode and its first type.
const FLAGS: &[&str] = &[
    "nuw", "nsw", "nusw", "exact", "disjoint", "nneg", "samesign", "inbounds", "volatile",
    "atomic", "weak", "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc",
];

/// `reached` are the functions of the program, in its order.
pub(super) fn function<'a>(
    module: &'a Module<'a>,
    index: usize,
    reached: &[usize],
    warp_size: u32,
) -> Function {
    let function = &module.functions[index];
    let body = &module.lines[function.body.clone()];
    let mut lowerer = Lowerer {
        module,
        reached: reached.to_vec(),
        warp_size,
        block_reductions: block_reductions(body),
        code: Function::default(),
        variables: HashMap::new(),
        labels: HashMap::new(),
        known: HashMap::new(),
        outgoing: HashMap::new(),
        incoming: HashMap::new(),
        block: "",
    };
    let result = lowerer.code.variable();
    lowerer.code.results.push(result);
    for parameter in &function.parameters {
        let variable = lowerer.variable(value_of(parameter));
        lowerer.code.parameters.push(variable);
    }
    for line in body {
        lowerer.note_phi(line);
    }
    lowerer.block = lowerer.unnamed_entry(body);
    for line in function.body.clone() {
        lowerer.code.origin = line;
        lowerer.add_line(line);
    }
    lowerer.code
}

pub(super) struct Lowerer<'a> {
    pub module: &'a Module<'a>,
    pub reached: Vec<usize>,
    pub warp_size: u32,
    block_reductions: Vec<&'a str>,
    pub code: Function,
    /// By name, with the `%`.
    variables: HashMap<&'a str, Variable>,
    pub known: HashMap<&'a str, Known>,
    /// By name, without the `%`.
    labels: HashMap<&'a str, Label>,
    /// By block, the values that it gives to phis, each with the variable that it goes through.
    outgoing: HashMap<&'a str, Vec<(Variable, &'a str)>>,
    incoming: HashMap<&'a str, Variable>,
    block: &'a str,
}

/// The value at the end of a typed operand such as `ptr addrspace(1) noundef %p`.
pub(super) fn value_of(operand: &str) -> &str {
    let mut words = words(operand);
    // An atomic access ends with its ordering.
    let value = words.iter().rposition(|word| word.starts_with(['%', '@'])).filter(|&at| at > 0);
    words.truncate(value.map_or(words.len(), |at| at + 1));
    words.last().copied().unwrap_or_default()
}

/// The first word of a typed operand, which is all of the type of an integer.
fn type_of(operand: &str) -> &str {
    words(operand).first().copied().unwrap_or_default()
}

/// The opcode, and what follows its flags.
fn split_opcode(instruction: &str) -> (&str, &str) {
    let (opcode, mut rest) = instruction.split_once([' ', ',']).unwrap_or((instruction, ""));
    while let Some((word, after)) = rest.split_once(' ')
        && FLAGS.contains(&word)
    {
        rest = after;
    }
    (opcode, rest)
}

/// The result's name, if there is one, and the instruction.
fn split_result(line: &str) -> (&str, &str) {
    match line.split_once(" = ") {
        Some((result, instruction)) if line.starts_with('%') => (result, instruction),
        _ => ("", line),
    }
}

/// The places of the calls of the device library's reductions over a block. Their code is inlined with
/// the call's place, and what it does within a wavefront cannot be followed.
fn block_reductions<'a>(body: &[&'a str]) -> Vec<&'a str> {
    let mut places = Vec::new();
    for line in body {
        if line.contains("load atomic") && line.contains("@__scratch_lds") {
            places.extend(debug_place(line));
        }
    }
    places
}

fn label_of(line: &str) -> Option<&str> {
    words(line).first()?.strip_suffix(':')
}

impl<'a> Lowerer<'a> {
    fn variable(&mut self, name: &'a str) -> Variable {
        *self.variables.entry(name).or_insert_with(|| self.code.variable())
    }

    /// `target` ends with the block's name.
    fn label(&mut self, target: &'a str) -> Label {
        *self
            .labels
            .entry(value_of(target).trim_start_matches('%'))
            .or_insert_with(|| self.code.label())
    }

    /// The value of an operand, with or without its type.
    pub(super) fn read(&mut self, operand: &'a str) -> Operand {
        match value_of(operand) {
            name if name.starts_with('%') => Operand::Variable(self.variable(name)),
            "true" => Operand::Constant(-1),
            "false" | "null" | "zeroinitializer" => Operand::Constant(0),
            "undef" | "poison" => Operand::Absent,
            other => match other.parse() {
                Ok(number) => Operand::Constant(number),
                Err(_) => self.code.compute(Op::Uniform, 64, &[]),
            },
        }
    }

    pub(super) fn read_all(&mut self, operands: &[&'a str]) -> Vec<Operand> {
        let mut read = Vec::new();
        for operand in operands {
            read.push(self.read(operand));
        }
        read
    }

    fn note_phi(&mut self, line: &'a str) {
        let (result, instruction) = split_result(line);
        let ("phi", rest) = split_opcode(instruction) else { return };
        let through = self.code.variable();
        self.incoming.insert(result, through);
        for item in items(rest) {
            let pair = words(item).last().copied().unwrap_or_default();
            if let [value, block] = items(inside(pair))[..] {
                self.outgoing
                    .entry(block.trim_start_matches('%'))
                    .or_default()
                    .push((through, value));
            }
        }
    }

    /// The first block may have no label. Then it is the one that phis name and no label does.
    fn unnamed_entry(&self, body: &[&'a str]) -> &'a str {
        let mut unnamed = self.outgoing.clone();
        for line in body {
            if let Some(label) = label_of(line) {
                unnamed.remove(label);
            }
        }
        unnamed.into_keys().min().unwrap_or_default()
    }

    fn add_line(&mut self, index: usize) {
        let line = self.module.lines[index];
        if let Some(name) = label_of(line) {
            self.block = name;
            let label = self.label(name);
            return self.code.push(Statement::Label(label));
        }
        let (result, instruction) = split_result(line);
        let (opcode, rest) = split_opcode(instruction);
        let mut operands = items(rest);
        operands.retain(|item| !item.starts_with('!') && !item.starts_with("align "));
        let value = match (opcode, &operands[..]) {
            ("br" | "switch", _) => return self.add_branch(index, opcode, &operands),
            ("ret", &[value]) => {
                let value = self.read(value);
                self.code.copy(self.code.results[0], value);
                return self.code.push(Statement::Return);
            }
            ("unreachable", _) => return self.code.push(Statement::Trap),
            ("call" | "tail" | "musttail" | "notail", &[call, ..]) => self.call(result, call),
            ("phi", _) => Operand::Variable(self.incoming[result]),
            ("store", &[value, pointer]) => return self.store(value, pointer),
            ("load", &[ty, pointer]) => self.load(result, ty, pointer),
            ("atomicrmw" | "cmpxchg", &[pointer, value, ..]) => {
                self.note_access(AccessKind::Atomic, type_of(value), pointer);
                self.code.compute(Op::Varying, 64, &[])
            }
            ("alloca", _) => self.code.compute(Op::Private, 64, &[]),
            ("getelementptr", &[ty, base, ref indices @ ..]) => {
                self.address(result, ty, base, indices)
            }
            _ if result.is_empty() => return,
            _ => self.operation(result, opcode, &operands),
        };
        if result.is_empty() {
            return;
        }
        let variable = self.variable(result);
        if self.block_reductions.iter().any(|&place| debug_place(line) == Some(place)) {
            self.code.assign(variable, Op::Uniform, 64, &[]);
        } else {
            self.code.copy(variable, value);
        }
    }

    fn add_branch(&mut self, line: usize, opcode: &str, operands: &[&'a str]) {
        for (through, value) in self.outgoing.remove(self.block).unwrap_or_default() {
            let value = self.read(value);
            self.code.copy(through, value);
        }
        let otherwise = match (opcode, operands) {
            ("br", &[target]) => target,
            ("br", &[condition, target, otherwise]) => {
                let branch =
                    Statement::Branch { condition: self.read(condition), to: self.label(target) };
                self.code.push(branch);
                otherwise
            }
            // Each case has a line, and the line after them has the debug information.
            ("switch", &[selector, otherwise]) => {
                let cases = &self.module.lines[line + 1..];
                let count = cases.iter().take_while(|case| case.contains(", label ")).count();
                self.code.origin = line + 1 + count;
                let width = bits(type_of(selector)).unwrap_or(64);
                let selector = self.read(selector);
                for case in &cases[..count] {
                    if let [value, target] = items(case)[..]
                        && let Operand::Constant(value) = self.read(value)
                    {
                        let to = self.label(target);
                        self.code.jump_if_equal(selector, width, value, to);
                    }
                }
                otherwise
            }
            _ => return self.code.push(Statement::Trap),
        };
        let to = self.label(otherwise);
        self.code.push(Statement::Jump(to));
    }

    /// `pointer` is a typed operand. Returns its value, and the bytes that are accessed.
    fn note_access(&mut self, kind: AccessKind, ty: &'a str, pointer: &'a str) -> (Operand, u32) {
        let address = self.read(pointer);
        let bytes = self.module.types.size(ty).unwrap_or(u32::MAX);
        let space = match address_space(pointer) {
            0 => None,
            1 => Some(MemorySpace::Global),
            3 => Some(MemorySpace::Shared),
            _ => return (address, bytes),
        };
        let access = Access { space, kind, bytes: bytes.min(16), threads: 32 };
        self.code.push(Statement::Access { access, address });
        (address, bytes)
    }

    fn load(&mut self, result: &'a str, ty: &'a str, pointer: &'a str) -> Operand {
        let width = bits(ty).unwrap_or(64);
        if let Some(op) = self.known.get(value_of(pointer)).and_then(|known| known.loaded(width)) {
            self.known.insert(result, Known::Launch(op));
            return self.code.compute(op, width, &[]);
        }
        let (address, bytes) = self.note_access(AccessKind::Load, ty, pointer);
        self.code.compute(Op::Load { bytes }, width, &[address])
    }

    fn store(&mut self, value: &'a str, pointer: &'a str) {
        let ty = if value.starts_with("ptr") { value } else { type_of(value) };
        let (address, bytes) = self.note_access(AccessKind::Store, ty, pointer);
        let value = self.read(value);
        self.code.push(Statement::Store { address, bytes, value });
    }

    /// `getelementptr`, whose first index steps over whole objects.
    fn address(
        &mut self,
        result: &'a str,
        mut ty: &'a str,
        base: &'a str,
        indices: &[&'a str],
    ) -> Operand {
        let types = &self.module.types;
        let mut address = self.read(base);
        let mut known = self.known.get(value_of(base)).copied();
        for (nth, &text) in indices.iter().enumerate() {
            let mut index = self.read(text);
            let constant = match (index, self.known.get(value_of(text))) {
                (Operand::Constant(constant), _) | (_, Some(&Known::Mostly(constant))) => {
                    Some(constant)
                }
                _ => None,
            };
            if nth > 0
                && let Some(member) = constant.and_then(|it| types.member(ty, it.try_into().ok()?))
            {
                ty = member.ty;
                address = self.code.offset(address, member.offset.into());
                known = known.and_then(|known| known.moved(member.offset.into()));
                continue;
            }
            if nth > 0 {
                ty = types.element(ty).unwrap_or_default();
            }
            let Some(stride) = types.size(ty).map(i64::from) else {
                address = self.code.compute(Op::Mix, 64, &[address, index]);
                continue;
            };
            if let Some(from @ ..64) = bits(type_of(text)) {
                index = self.code.extend(index, from, Sign::Signed, 64);
            }
            address = self.code.element(address, index, stride);
            known = known.and_then(|known| known.moved(constant?.checked_mul(stride)?));
        }
        self.known.extend(known.map(|known| (result, known)));
        address
    }

    fn operation(&mut self, result: &'a str, opcode: &str, operands: &[&'a str]) -> Operand {
        match (opcode, operands) {
            ("icmp", &[first, b]) => {
                let (relation, a) = first.split_once(' ').unwrap_or_default();
                let sign = if relation.starts_with('s') { Sign::Signed } else { Sign::Unsigned };
                if let Some(width) = bits(type_of(a)) {
                    let [a, b] = [self.read(a), self.read(b)];
                    return self.code.compare(
                        relation.trim_start_matches(['s', 'u']),
                        sign,
                        width,
                        a,
                        b,
                    );
                }
            }
            ("select", &[condition, a, _]) if bits(type_of(condition)).is_some() => {
                self.known
                    .extend(value_of(a).parse().ok().map(|first| (result, Known::Mostly(first))));
                let operands = self.read_all(operands);
                return self.code.compute(Op::Select, bits(type_of(a)).unwrap_or(64), &operands);
            }
            (_, &[cast]) if cast.contains(" to ") => return self.cast(result, opcode, cast),
            (_, &[a, _]) => {
                if let Some(width) = bits(type_of(a))
                    && let Some(op) = binary(opcode)
                {
                    let operands = self.read_all(operands);
                    return self.code.compute(op, width, &operands);
                }
            }
            _ => {}
        }
        let operands = self.read_all(operands);
        self.code.compute(if opcode == "freeze" { Op::Copy } else { Op::Mix }, 64, &operands)
    }

    fn cast(&mut self, result: &'a str, opcode: &str, cast: &'a str) -> Operand {
        let (operand, to) = cast.rsplit_once(" to ").unwrap_or_default();
        let value = self.read(operand);
        self.known.extend(self.known.get(value_of(operand)).map(|&known| (result, known)));
        match (opcode, bits(type_of(operand)), bits(to)) {
            ("zext", Some(from), Some(to)) => self.code.extend(value, from, Sign::Unsigned, to),
            ("sext", Some(from), Some(to)) => self.code.extend(value, from, Sign::Signed, to),
            ("trunc", _, Some(to)) => self.code.compute(Op::Truncate, to, &[value]),
            ("addrspacecast" | "inttoptr" | "ptrtoint", ..) | ("bitcast", None, None) => value,
            _ => self.code.compute(Op::Mix, bits(to).unwrap_or(64), &[value]),
        }
    }
}

fn binary(opcode: &str) -> Option<Op> {
    Some(match opcode {
        "add" => Op::Add,
        "sub" => Op::Subtract,
        "mul" => Op::Multiply,
        "udiv" => Op::Divide(Sign::Unsigned),
        "sdiv" => Op::Divide(Sign::Signed),
        "urem" => Op::Remainder(Sign::Unsigned),
        "srem" => Op::Remainder(Sign::Signed),
        "shl" => Op::ShiftLeft,
        "lshr" => Op::ShiftRight(Sign::Unsigned),
        "ashr" => Op::ShiftRight(Sign::Signed),
        "and" => Op::And,
        "or" => Op::Or,
        "xor" => Op::Xor,
        _ => return None,
    })
}
