//! The line of each function, in a cubin that was compiled with `-lineinfo` or `-G`.

use kernelsmith_inspect::line_table::{self, Sections, Start};
use kernelsmith_model::{Location, SortedMap};

use super::CubinElf;

impl CubinElf<'_> {
    /// By its index in the symbol table, the first line of each function that has one.
    pub(super) fn first_lines(&self) -> SortedMap<u32, Location> {
        let Ok(debug_line @ [_, ..]) = self.data(".debug_line") else { return SortedMap::new() };
        let functions = self.relocated_lines();
        let sections = Sections { debug_line, ..Sections::default() };
        let is_first = |start: Start| start.address == 0;
        let mut lines = Vec::new();
        for (start, location) in line_table::lines(sections, &is_first) {
            if let Some(&function) = functions.get(&(start.base as u64))
                && lines.last().is_none_or(|&(last, _)| last != function)
            {
                lines.push((function, location));
            }
        }
        SortedMap::from_iter(lines)
    }

    /// The symbol that each address in the table of lines stands for, by the address's offset.
    fn relocated_lines(&self) -> SortedMap<u64, u32> {
        let mut symbols = Vec::new();
        if let Some(section) = self.sections.get(".rela.debug_line")
            && let Ok(relocations) = self.elf.section_data_as_relas(section)
        {
            for relocation in relocations {
                symbols.push((relocation.r_offset, relocation.r_sym));
            }
        }
        if let Some(section) = self.sections.get(".rel.debug_line")
            && let Ok(relocations) = self.elf.section_data_as_rels(section)
        {
            for relocation in relocations {
                symbols.push((relocation.r_offset, relocation.r_sym));
            }
        }
        SortedMap::from_iter(symbols)
    }
}
