//! Refuses objects that Rust's linker would fail on, with a message that names the cause.

use elf::ElfBytes;
use elf::endian::AnyEndian;
use kernelsmith_backend::Object;
use kernelsmith_context::{Context, Platform};
use kernelsmith_model::{Error, ErrorCode, Result};

const FIX: &str = "remove `-flto` from the flags, or add `-Xcompiler -fno-lto` after it";

pub(crate) fn check(objects: &[Object<'_>], context: &Context) -> Result<()> {
    Error::all(objects.iter().filter_map(|object| for_another_system(object, &context.platform)))?;

    let mut with_lto = objects.iter().filter(|object| has_only_gcc_lto(&object.bytes));
    let Some(first) = with_lto.next() else { return Ok(()) };
    let problem = format!(
        "{} was compiled for GCC's link-time optimisation (LTO), and has no machine code",
        first.unit.origin
    );
    // GNU ld takes one such object. With two, nvcc's `fatbinData` is defined twice.
    if with_lto.next().is_some() {
        return Err(Error::new(ErrorCode::InvalidConfig, problem).help(FIX));
    }
    context.notice(format!("{problem}, so only GNU ld can link it; {FIX}"));
    Ok(())
}

fn for_another_system(object: &Object<'_>, Platform { host, target }: &Platform) -> Option<Error> {
    let takes_elf = !matches!(target.os(), "windows" | "macos" | "ios" | "tvos");
    (host.os() != target.os() && object.bytes.starts_with(b"\x7fELF") != takes_elf).then(|| {
        let title = format!(
            "{} cannot be linked for {target}: its compiler made an object for {}",
            object.unit.origin,
            host.os()
        );
        Error::new(ErrorCode::BadTarget, title)
            .help(format!("build on {}, or embed the kernels, without `link = true`", target.os()))
    })
}

fn has_only_gcc_lto(object: &[u8]) -> bool {
    let elf = ElfBytes::<AnyEndian>::minimal_parse(object).ok();
    let table = elf.and_then(|elf| elf.symbol_table().ok()?);
    table.is_some_and(|(symbols, names)| {
        symbols
            .iter()
            .any(|it| names.get(it.st_name as usize).is_ok_and(|name| name == "__gnu_lto_slim"))
    })
}
