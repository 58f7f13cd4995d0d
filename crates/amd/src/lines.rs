//! The line of each kernel, in a code object that was compiled with `-g` or `-gline-tables-only`.

use kernelsmith_inspect::imports::Elf;
use kernelsmith_inspect::line_table::{self, Sections};
use kernelsmith_model::{Image, SortedMap};

/// Gives the kernels of `image` the lines that `object` has for them.
pub fn add_lines(image: &mut Image, object: &[u8]) {
    let Ok(file) = Elf::minimal_parse(object) else { return };
    let Some(debug_line) = section(&file, ".debug_line") else { return };
    let Ok(Some((symbols, names))) = file.dynamic_symbol_table() else { return };
    let mut by_address = Vec::new();
    for symbol in symbols {
        if let Ok(name) = names.get(symbol.st_name as usize)
            && let Ok(at) =
                image.kernels.binary_search_by(|kernel| kernel.symbol.as_str().cmp(name))
        {
            by_address.push((symbol.st_value, at));
        }
    }
    let kernels = SortedMap::from_iter(by_address);
    let sections = Sections {
        debug_line,
        debug_line_str: section(&file, ".debug_line_str").unwrap_or_default(),
        debug_str: section(&file, ".debug_str").unwrap_or_default(),
    };
    for (start, line) in line_table::lines(sections, &|start| kernels.contains_key(&start.address))
    {
        image.kernels[kernels[&start.address]].location.get_or_insert(line);
    }
}

fn section<'a>(file: &Elf<'a>, name: &str) -> Option<&'a [u8]> {
    match file.section_data(&file.section_header_by_name(name).ok()??).ok()? {
        (bytes, None) => Some(bytes),
        (_, Some(_compression)) => None,
    }
}
