//! Checks declared types against the binary, which is what a launch must agree with.

use elf::ElfBytes;
use elf::abi::{SHN_UNDEF, STB_LOCAL};
use elf::endian::AnyEndian;
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Argument, Interface, Kernel, ParameterKind, PointerKind, SortedMap, Type};

/// A CUDA kernel's block of arguments starts at an address with this alignment, so an argument that
/// needs more lies further on than its type says.
const BLOCK_ALIGN: u64 = 16;

/// Whether a loader finds the variables that have local symbols. NVIDIA's does, and AMD's does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LocalSymbols {
    Found,
    Hidden,
}

/// Compares the size and the offset of each argument with those in `kernels`, and the size of each
/// variable with its symbol in the ELF file `binary`. A variable that has no symbol is removed.
pub fn verify(
    interface: &mut Interface,
    kernels: &[Kernel],
    binary: Option<(&[u8], LocalSymbols)>,
) -> Result<(), Malformed> {
    let mut signatures = std::mem::take(&mut interface.kernels);
    for kernel in kernels {
        let Some(arguments) = signatures.get_mut(&kernel.name) else { continue };
        if let Some(Misplaced(why)) = verify_kernel(interface, arguments, kernel)? {
            signatures.remove(&kernel.name);
            interface.left_out.insert(kernel.name.clone(), why);
        }
    }
    interface.kernels = signatures;

    let sizes = match binary {
        Some((bytes, locals)) if !interface.variables.is_empty() => symbol_sizes(bytes, locals)?,
        _ => SortedMap::new(),
    };
    interface.variables.retain(|_, variable| sizes.contains_key(variable.symbol.as_str()));
    for (name, variable) in &interface.variables {
        let declared = interface.layout(&variable.ty).map_or(0, |layout| layout.size);
        let found = sizes[variable.symbol.as_str()];
        if declared != found {
            return Err(Malformed(format!(
                "`{name}` has {declared} bytes by its type, and {found} in the binary"
            )));
        }
    }
    interface.remove_unused_types();
    Ok(())
}

/// An argument is not where a struct of the same types would have it. For AMD GPUs, clang passes a
/// struct of one number as that number, and may align an `__int128` to 8 bytes.
struct Misplaced(String);

/// Also gives pointers the kinds that only the binary knows.
fn verify_kernel(
    interface: &Interface,
    arguments: &mut [Argument],
    kernel: &Kernel,
) -> Result<Option<Misplaced>, Malformed> {
    let differs = |what: String| Malformed(format!("in `{}`, {what}", kernel.name));
    let Some(parameters) = &kernel.parameters else {
        return Err(differs("the binary lists no arguments".into()));
    };
    if parameters.len() != arguments.len() {
        let declared = arguments.len();
        let found = parameters.len();
        return Err(differs(format!(
            "{declared} arguments are declared, and the binary has {found}"
        )));
    }
    let places = interface.place(arguments).unwrap_or_default();
    // AMD's binaries give local memory 4 bytes, where the host passes a size.
    let mut is_shifted = false;
    for (index, &(offset, layout)) in places.iter().enumerate() {
        let argument = &mut arguments[index];
        let parameter = &parameters[index];
        is_shifted |= layout.align > BLOCK_ALIGN;
        match (parameter.kind, &mut argument.ty) {
            (Some(ParameterKind::Local), Type::Pointer(kind, _)) => {
                *kind = PointerKind::Local;
                is_shifted = true;
                continue;
            }
            (Some(ParameterKind::Handle), Type::Pointer(kind, pointee)) => {
                *kind = PointerKind::Mut;
                **pointee = Type::Void;
                is_shifted = true;
                continue;
            }
            (Some(ParameterKind::Constant), Type::Pointer(kind, _)) => *kind = PointerKind::Const,
            _ => {}
        }
        if let Some(found) = parameter.size
            && u64::from(found) != layout.size
        {
            let size = layout.size;
            return Err(differs(format!(
                "`{argument}` has the size {size} by its type, and {found} in the binary"
            )));
        }
        if let Some(found) = parameter.offset
            && u64::from(found) != offset
            && !is_shifted
        {
            return Ok(Some(Misplaced(format!(
                "the compiler passes `{argument}` at offset {found}, and its type says {offset}; \
                 make it the first argument, or pass a pointer"
            ))));
        }
    }
    Ok(None)
}

/// The size of each symbol that a loader finds in the ELF file.
fn symbol_sizes(bytes: &[u8], locals: LocalSymbols) -> Result<SortedMap<&str, u64>, Malformed> {
    let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).map_err(Malformed::new)?;
    let Some((symbols, names)) = file.symbol_table().map_err(Malformed::new)? else {
        return Ok(SortedMap::new());
    };
    let mut sizes = Vec::new();
    let mut managed = Vec::new();
    for symbol in symbols {
        let is_hidden = locals == LocalSymbols::Hidden && symbol.st_bind() == STB_LOCAL;
        if symbol.st_shndx == SHN_UNDEF || is_hidden {
            continue;
        }
        let Ok(name) = names.get(symbol.st_name as usize) else { continue };
        sizes.push((name, symbol.st_size));
        if let Some(variable) = name.strip_suffix(".managed") {
            managed.push(variable);
        }
    }
    let mut sizes = SortedMap::from_iter(sizes);
    // The symbol of one of HIP's `__managed__` variables is a pointer that only its runtime sets.
    for variable in managed {
        sizes.remove(variable);
    }
    Ok(sizes)
}
