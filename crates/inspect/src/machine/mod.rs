//! What the machine code of every vendor has in common: control flow, calls and local memory.

mod loops;

use std::cmp::Reverse;

use kernelsmith_model::{AccessKind, LocalMemory, Location, LoopAccess, SortedMap, sorted};

use crate::call_paths::CallPaths;

/// A module's functions, by symbol.
#[derive(Default)]
pub struct Program<'a>(pub SortedMap<&'a str, Function<'a>>);

#[derive(Default)]
pub struct Function<'a> {
    /// The compiler added the function, as for the slow path of a division.
    pub is_library: bool,
    pub code: Vec<Instruction<'a>>,
}

#[derive(Default)]
pub struct Instruction<'a> {
    /// With its modifiers. Empty for padding.
    pub opcode: &'a str,
    pub falls_through: bool,
    /// The indices of the instructions that it may jump to.
    pub jumps: Vec<usize>,
    pub callees: Vec<&'a str>,
    pub local_access: Option<(LocalMemory, AccessKind)>,
    /// The innermost file and line outside the toolkit's headers.
    pub line: Option<(&'a str, u32)>,
}

impl Instruction<'_> {
    fn successors(&self, at: usize) -> impl Iterator<Item = usize> {
        self.falls_through.then_some(at + 1).into_iter().chain(self.jumps.iter().copied())
    }
}

impl Function<'_> {
    /// The opcodes that a thread can reach.
    pub fn reachable_opcodes(&self) -> impl Iterator<Item = &str> {
        let all = self.code.iter().zip(loops::depths(&self.code));
        all.filter_map(|(instruction, depth)| depth.and(Some(instruction.opcode)))
    }
}

impl<'a> Program<'a> {
    /// The symbol of `kernel`, and those of the functions that it calls, each after its callers.
    fn reached(&self, kernel: &str) -> Option<Vec<&'a str>> {
        let paths = CallPaths::from(*self.0.get_key_value(kernel)?.0, |caller| {
            let callees = self.0[caller].code.iter().flat_map(|it| &it.callees);
            callees.copied().filter(|callee| self.0.contains_key(callee))
        });
        Some(paths.functions().collect())
    }

    /// How often each opcode occurs in `kernel` and its callees. `None` if the kernel is not here.
    pub fn opcodes(&self, kernel: &str) -> Option<SortedMap<String, u32>> {
        let mut counts = SortedMap::new();
        for symbol in self.reached(kernel)? {
            for instruction in self.0[symbol].code.iter().filter(|it| !it.opcode.is_empty()) {
                *counts.entry(instruction.opcode).or_default() += 1;
            }
        }
        Some(counts.into_iter().map(|(opcode, count)| (opcode.to_owned(), count)).collect())
    }

    /// The accesses to local memory that `kernel` and its callees make in loops: the deepest first,
    /// and among those the line with the most. `None` if the kernel is not here.
    pub fn loop_accesses(&self, kernel: &str) -> Option<Vec<LoopAccess>> {
        let reached = self.reached(kernel)?;
        // The depth of each function's deepest call.
        let mut called_at = SortedMap::from([(reached[0], 0)]);
        let mut counts = SortedMap::<_, [u32; 2]>::new();
        for symbol in reached {
            let Function { is_library, code } = &self.0[symbol];
            let Some(&outer) = called_at.get(symbol).filter(|_| !is_library) else { continue };
            for (instruction, depth) in code.iter().zip(loops::depths(code)) {
                let Some(depth) = depth.map(|own| own + outer) else { continue };
                for &callee in &instruction.callees {
                    let deepest = called_at.entry(callee).or_insert(depth);
                    *deepest = depth.max(*deepest);
                }
                if let Some((holds, kind)) = instruction.local_access.filter(|_| depth > 0) {
                    let pair = counts.entry((depth, instruction.line, holds)).or_default();
                    pair[usize::from(kind != AccessKind::Load)] += 1;
                }
            }
        }
        let site = |((depth, line, holds), [loads, stores]): ((_, Option<_>, _), [u32; 2])| {
            let location = line.map(|(file, line): (&str, _)| Location::new(file, line));
            LoopAccess { holds, depth, location, loads, stores }
        };
        let mut sites: Vec<_> = counts.into_iter().map(site).collect();
        sorted::sort_by_key(&mut sites, |site| Reverse((site.depth, site.loads + site.stores)));
        Some(sites)
    }
}
