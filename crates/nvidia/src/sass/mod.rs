//! Reads what `nvdisasm --print-code` prints of a cubin.

use std::collections::HashMap;

use kernelsmith_inspect::machine::{Function, Instruction, Program};
use kernelsmith_model::{AccessKind, LocalMemory, SortedMap, SortedSet};

/// `sinf` and its kin reduce an angle from this size on in a loop over the stack.
const HUGE_ANGLE: &str = "105615";

/// Which accesses to local memory are spills, by the symbol of the code's section.
pub type Spills = SortedMap<String, SpillSites>;

#[derive(Debug, PartialEq, Eq)]
pub enum SpillSites {
    /// The instructions at these offsets, which ptxas lists from 12.8 on.
    Listed(SortedSet<u32>),
    /// The code spills, and every access to a fixed place in the frame may be a spill.
    Unlisted,
}

/// `is_toolkit` is asked about each source file that the listing names.
pub fn read<'a>(
    listing: &'a str,
    spills: &Spills,
    is_toolkit: &dyn Fn(&str) -> bool,
) -> Program<'a> {
    let mut program = Program::default();
    let mut owners = HashMap::new();
    let mut is_own = |file: &'a str| *owners.entry(file).or_insert_with(|| !is_toolkit(file));
    for text in listing.split(".section\t.text.").skip(1) {
        let section = Section::read(text, &mut is_own);
        let spills = spills.get(text.split(',').next().unwrap_or_default());
        let ends = section.functions.iter().skip(1).map(|(_, start)| *start);
        for (&(symbol, start), end) in
            section.functions.iter().zip(ends.chain([section.lines.len()]))
        {
            let name =
                symbol.rsplit('$').find(|part| part.parse::<u32>().is_err()).unwrap_or(symbol);
            let is_library =
                ["__internal_", "__cuda_", "__nv_"].iter().any(|it| name.starts_with(it));
            program
                .0
                .insert(symbol, Function { is_library, code: section.code(start, end, spills) });
        }
    }
    program
}

/// One instruction as it is printed: ``/*0120*/ @!P0 BRA `(.L_x_3) ;``.
struct Line<'a> {
    offset: u32,
    guard: Option<&'a str>,
    opcode: &'a str,
    operands: &'a str,
    source: Option<(&'a str, u32)>,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str, source: Option<(&'a str, u32)>) -> Option<Self> {
        let (offset, rest) = text.strip_prefix("/*")?.split_once('*')?;
        let word = |text: &'a str| {
            let text = text.trim_ascii_start();
            text.split_at(
                text.bytes().position(|it| it == b' ' || it == b';').unwrap_or(text.len()),
            )
        };
        let (first, rest) = word(rest.get(1..)?);
        let guard = first.strip_prefix('@');
        let (opcode, operands) = if guard.is_some() { word(rest) } else { (first, rest) };
        Some(Self {
            offset: u32::from_str_radix(offset, 16).ok()?,
            guard,
            opcode,
            operands,
            source,
        })
    }

    /// The opcode without its modifiers.
    fn name(&self) -> &'a str {
        &self.opcode[..self.opcode.bytes().position(|it| it == b'.').unwrap_or(self.opcode.len())]
    }

    fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.operands.split(',').map(|it| it.trim_matches([' ', ';']))
    }

    /// The labels and symbols that the operands name, as in `` `(.L_x_3) `` and `"BRANCH_TARGETS a,b"`.
    fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.operands.split(['(', ')', ',', ' ', '"'])
    }

    fn is_conditional(&self) -> bool {
        let is_condition = |it: &str| it.trim_start_matches(['!', 'U']).starts_with('P');
        self.guard.is_some()
            || self.operands().any(is_condition)
            || self.opcode.contains(".DIV")
            || self.opcode.contains(".CONV")
    }

    /// Whether it calls what the driver supplies, as `printf` and `assert` do.
    fn calls_runtime(&self) -> bool {
        self.opcode.starts_with("CALL.ABS")
            && (!self.operands.contains('`') || self.names().any(crate::cuda_runtime::is_c_library))
    }
}

/// A kernel's code with that of its own copies of its callees, or one relocatable function's.
#[derive(Default)]
struct Section<'a> {
    lines: Vec<Line<'a>>,
    /// By each label, the index of the line after it.
    labels: HashMap<&'a str, usize>,
    functions: Vec<(&'a str, usize)>,
}

impl<'a> Section<'a> {
    fn read(text: &'a str, is_own: &mut impl FnMut(&'a str) -> bool) -> Self {
        let mut section = Self::default();
        let mut source = None;
        let mut is_settled = false;
        for line in text.lines().map(str::trim_ascii) {
            if let Some(line) = Line::parse(line, source) {
                section.lines.push(line);
                is_settled = false;
            } else if let Some(place) = line.strip_prefix("//## File \"") {
                // Inlined code has a line for each caller too, from the inside out.
                let own = source_line(place).filter(|(file, _)| !is_settled && is_own(file));
                (source, is_settled) = (own.or(source), is_settled || own.is_some());
            } else if let Some(label) = line.strip_suffix(':') {
                if label.starts_with(".L") {
                    section.labels.insert(label, section.lines.len());
                } else if !label.starts_with('.') {
                    section.functions.push((label, section.lines.len()));
                }
            } else if line.starts_with(".section\t") {
                break;
            }
        }
        section
    }

    /// The function that has the lines from `start` to `end`.
    fn code(&self, start: usize, end: usize, spills: Option<&SpillSites>) -> Vec<Instruction<'a>> {
        let mut code = Vec::<Instruction<'_>>::new();
        let mut angles = AngleTests::default();
        // Where the stores start that may be the arguments of a call.
        let mut block = 0;
        for (at, line) in self.lines[start..end].iter().enumerate() {
            let mut instruction = Instruction {
                opcode: line.opcode,
                falls_through: true,
                line: line.source,
                ..Instruction::default()
            };
            match line.name() {
                "LDL" => instruction.local_access = Some((holds(line, spills), AccessKind::Load)),
                "STL" => instruction.local_access = Some((holds(line, spills), AccessKind::Store)),
                "NOP" => instruction.opcode = "",
                "EXIT" | "RET" | "KILL" | "BPT" => {
                    instruction.falls_through = line.is_conditional();
                }
                "BRA" | "BRX" | "BRXU" | "JMP" | "JMX" | "CALL" => {
                    let labels = line.names().filter_map(|name| self.labels.get(name));
                    instruction.jumps = labels.filter_map(|it| it.checked_sub(start)).collect();
                    // A jump through a register whose targets are not listed may go to any label.
                    if line.name() != "CALL" && instruction.jumps.is_empty() {
                        let own = self.labels.values().filter(|it| (start..end).contains(it));
                        let own: SortedSet<_> = own.map(|it| it - start).collect();
                        instruction.jumps = own.into_iter().collect();
                    }
                    // A call of a label is a far jump.
                    if line.name() == "CALL" && instruction.jumps.is_empty() {
                        instruction.callees = self.callees(line);
                    } else {
                        instruction.falls_through = line.is_conditional();
                    }
                    if line.calls_runtime() {
                        excuse_arguments(&mut code[block..]);
                    } else if instruction.jumps == [at] && !instruction.falls_through {
                        instruction.opcode = "";
                    }
                    angles.cut_rare_way(line, &mut instruction);
                    block = at;
                }
                _ => angles.follow(line),
            }
            code.push(instruction);
        }
        code
    }

    /// A call through a register may reach any function of the section.
    fn callees(&self, call: &Line<'a>) -> Vec<&'a str> {
        match call.operands.trim_ascii_start().strip_prefix("`(") {
            Some(named) => named.split(')').take(1).collect(),
            None if call.calls_runtime() => Vec::new(),
            None => self.functions.iter().skip(1).map(|(symbol, _)| *symbol).collect(),
        }
    }
}

/// Reads `k.cu", line 7 inlined at …`.
fn source_line(place: &str) -> Option<(&str, u32)> {
    let (file, rest) = place.split_once("\", line ")?;
    Some((file, rest.split(' ').next()?.parse().ok().filter(|line| *line > 0)?))
}

fn holds(access: &Line<'_>, spills: Option<&SpillSites>) -> LocalMemory {
    let is_spill = match spills {
        Some(SpillSites::Listed(offsets)) => offsets.contains(&access.offset),
        Some(SpillSites::Unlisted) => {
            ["[R1]", "[R1+"].iter().any(|it| access.operands.contains(it))
        }
        None => false,
    };
    if is_spill { LocalMemory::Spill } else { LocalMemory::Stack }
}

/// `printf` takes its values on the stack, and costs far more than storing them there.
fn excuse_arguments(before_call: &mut [Instruction<'_>]) {
    for instruction in before_call {
        instruction.local_access.take_if(|it| *it == (LocalMemory::Stack, AccessKind::Store));
    }
}

/// The predicates that say whether an angle is huge, each with the value that it then has.
#[derive(Default)]
struct AngleTests<'a>(Vec<(&'a str, bool)>);

impl<'a> AngleTests<'a> {
    fn follow(&mut self, line: &Line<'a>) {
        if !self.0.is_empty() {
            self.0.retain(|(predicate, _)| line.operands().take(3).all(|it| it != *predicate));
        }
        if line.opcode.starts_with("FSETP.") && line.operands().nth(3) == Some(HUGE_ANGLE) {
            let is_alone = line.operands().nth(4) == Some("PT");
            let when_huge = match line.opcode.split('.').collect::<Vec<_>>()[..] {
                [_, "GE" | "GEU", .., "AND"] => Some(true),
                [_, "LT" | "LTU", .., joined] if is_alone == (joined == "AND") => Some(false),
                _ => None,
            };
            self.0.extend(line.operands().next().zip(when_huge));
        }
    }

    /// Takes away the way that `branch` only goes for a huge angle.
    fn cut_rare_way(&self, line: &Line<'_>, branch: &mut Instruction<'_>) {
        let Some(guard) = line.guard.filter(|_| line.name() == "BRA") else { return };
        let predicate = guard.trim_start_matches('!');
        let taken_when = !guard.starts_with('!');
        match self.0.iter().find(|(test, _)| *test == predicate) {
            Some(&(_, when_huge)) if when_huge == taken_when => branch.jumps.clear(),
            Some(_) if line.operands().count() == 1 => branch.falls_through = false,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests;
