//! Reads what `nvdisasm --print-code` prints of a cubin.

mod angles;
mod line;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;

use kernelsmith_inspect::machine::{Function, GridOrder, Instruction, Program};
use kernelsmith_model::{AccessKind, LocalMemory, SortedMap, SortedSet};

use self::angles::AngleTests;
use self::line::Line;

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
    let mut known_files = SortedMap::new();
    let mut is_own = |file: &'a str| *known_files.entry(file).or_insert_with(|| !is_toolkit(file));
    let mut functions = Vec::new();
    for text in listing.split(".section\t.text.").skip(1) {
        let section = Section::read(text, &mut is_own);
        let (section_symbol, _) = text.split_once(',').unwrap_or((text, ""));
        let spills = spills.get(section_symbol);
        for (index, &FunctionStart { symbol, line }) in section.functions.iter().enumerate() {
            let end =
                section.functions.get(index + 1).map_or(section.lines.len(), |next| next.line);
            let code = section.code(line..end, spills);
            functions.push((symbol, Function { is_library: is_library(symbol), code }));
        }
    }
    Program(SortedMap::from_iter(functions))
}

/// A kernel's own copy of a function is `$kernel$function`, perhaps with `$` and a number after it.
fn is_library(symbol: &str) -> bool {
    let name = symbol.rsplit('$').find(|part| part.parse::<u32>().is_err()).unwrap_or(symbol);
    name.starts_with("__internal_") || name.starts_with("__cuda_") || name.starts_with("__nv_")
}

/// A kernel's code with that of its own copies of its callees, or one relocatable function's.
#[derive(Default)]
struct Section<'a> {
    lines: Vec<Line<'a>>,
    /// By each label, the index of the line after it.
    labels: HashMap<&'a str, usize>,
    functions: Vec<FunctionStart<'a>>,
}

struct FunctionStart<'a> {
    symbol: &'a str,
    /// An index of [`Section::lines`].
    line: usize,
}

impl<'a> Section<'a> {
    fn read(text: &'a str, is_own: &mut dyn FnMut(&'a str) -> bool) -> Self {
        let mut section = Self::default();
        let mut source = None;
        let mut source_is_settled = false;
        let mut inlining = Vec::new();
        let mut is_inlining_used = false;
        for line in text.lines() {
            let line = line.trim_ascii();
            if let Some(mut instruction) = Line::parse(line, source) {
                if instruction.grid_effect().is_some() {
                    instruction.inlining.clone_from(&inlining);
                }
                section.lines.push(instruction);
                source_is_settled = false;
                is_inlining_used = true;
            } else if let Some(place) = line.strip_prefix("//## File \"") {
                // Inlined code has a line for each caller too, from the inside out.
                if std::mem::take(&mut is_inlining_used) {
                    inlining.clear();
                }
                let Some((file, number)) = source_line(place) else { continue };
                inlining.push((file, number));
                if !source_is_settled && is_own(file) {
                    source = Some((file, number));
                    source_is_settled = true;
                }
            } else if let Some(label) = line.strip_suffix(':') {
                let line = section.lines.len();
                if label.starts_with(".L") {
                    section.labels.insert(label, line);
                } else if !label.starts_with('.') {
                    section.functions.push(FunctionStart { symbol: label, line });
                }
            } else if line.starts_with(".section\t") {
                break;
            }
        }
        section
    }

    /// The code of the function that has these `lines`.
    fn code(&self, lines: Range<usize>, spills: Option<&SpillSites>) -> Vec<Instruction<'a>> {
        let mut code = Vec::<Instruction<'_>>::new();
        let mut angles = AngleTests::default();
        // Where the stores start that may be the arguments of a call.
        let mut block = 0;
        for (at, line) in self.lines[lines.clone()].iter().enumerate() {
            let mut instruction = Instruction {
                opcode: line.opcode,
                falls_through: true,
                line: line.source,
                grid_order: line
                    .grid_effect()
                    .map(|effect| GridOrder { effect, inlining: line.inlining.clone() }),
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
                    instruction.jumps = self.jumps(line, &lines);
                    // A call of a label is a far jump.
                    if line.name() == "CALL" && instruction.jumps.is_empty() {
                        instruction.callees = self.callees(line);
                    } else {
                        instruction.falls_through = line.is_conditional();
                    }
                    if line.calls_runtime() {
                        excuse_arguments(&mut code[block..]);
                    } else if instruction.jumps == [at] && !instruction.falls_through {
                        // The endless loop after a function's last instruction is padding.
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

    /// Where `branch` may jump to, counted from the start of its function.
    fn jumps(&self, branch: &Line<'a>, function: &Range<usize>) -> Vec<usize> {
        let mut jumps = Vec::new();
        for name in branch.names() {
            if let Some(&target) = self.labels.get(name)
                && target >= function.start
            {
                jumps.push(target - function.start);
            }
        }
        if !jumps.is_empty() || branch.name() == "CALL" {
            return jumps;
        }
        // A jump through a register whose targets are not listed may go to any label.
        for target in self.labels.values() {
            if function.contains(target) {
                jumps.push(target - function.start);
            }
        }
        SortedSet::from_iter(jumps).into_vec()
    }

    /// A call through a register may reach any function of the section but its kernel.
    fn callees(&self, call: &Line<'a>) -> Vec<&'a str> {
        if let Some(named) = call.operands.trim_ascii_start().strip_prefix("`(") {
            let (symbol, _) = named.split_once(')').unwrap_or((named, ""));
            return vec![symbol];
        }
        let mut callees = Vec::new();
        if !call.calls_runtime() {
            for function in &self.functions[1..] {
                callees.push(function.symbol);
            }
        }
        callees
    }
}

/// Reads `k.cu", line 7 inlined at …`.
fn source_line(place: &str) -> Option<(&str, u32)> {
    let (file, rest) = place.split_once("\", line ")?;
    let (number, _) = rest.split_once(' ').unwrap_or((rest, ""));
    let number = number.parse().ok()?;
    (number > 0).then_some((file, number))
}

fn holds(access: &Line<'_>, spills: Option<&SpillSites>) -> LocalMemory {
    let is_spill = match spills {
        Some(SpillSites::Listed(offsets)) => offsets.contains(&access.offset),
        Some(SpillSites::Unlisted) => {
            access.operands.contains("[R1]") || access.operands.contains("[R1+")
        }
        None => false,
    };
    if is_spill { LocalMemory::Spill } else { LocalMemory::Stack }
}

/// `printf` takes its values on the stack, and costs far more than storing them there.
fn excuse_arguments(before_call: &mut [Instruction<'_>]) {
    for instruction in before_call {
        if let Some((LocalMemory::Stack, AccessKind::Store)) = instruction.local_access {
            instruction.local_access = None;
        }
    }
}
