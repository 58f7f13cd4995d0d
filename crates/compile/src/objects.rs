//! Refuses objects that Rust's linker would fail on, with a message that names the cause.

use elf::ElfBytes;
use elf::endian::AnyEndian;
use kernelsmith_backend::Object;
use kernelsmith_context::{Context, Platform};
use kernelsmith_model::{Error, ErrorCode, Result};

const FIX: &str = "remove `-flto` from the flags, or add `-Xcompiler -fno-lto` after it";

pub(crate) fn check(objects: &[Object<'_>], context: &Context) -> Result<()> {
    let mut errors = Vec::new();
    for object in objects {
        if let Err(error) = check_system(object, &context.platform) {
            errors.push(error);
        }
    }
    Error::all(errors)?;
    check_lto(objects, context)
}

fn check_lto(objects: &[Object<'_>], context: &Context) -> Result<()> {
    let is_lto = |object: &Object<'_>| has_only_gcc_lto(&object.bytes);
    let Some(first) = objects.iter().position(is_lto) else { return Ok(()) };
    let problem = format!(
        "{} was compiled for GCC's link-time optimisation (LTO), and has no machine code",
        objects[first].unit.origin
    );
    // GNU ld takes one such object. With two, nvcc's `fatbinData` is defined twice.
    if objects[first + 1..].iter().any(is_lto) {
        return Err(Error::new(ErrorCode::InvalidConfig, problem).help(FIX));
    }
    context.notice(format!("{problem}, so only GNU ld can link it; {FIX}"));
    Ok(())
}

fn check_system(object: &Object<'_>, Platform { host, target }: &Platform) -> Result<()> {
    let takes_elf = !matches!(target.os(), "windows" | "macos" | "ios" | "tvos");
    if host.os() == target.os() || object.bytes.starts_with(b"\x7fELF") == takes_elf {
        return Ok(());
    }
    let title = format!(
        "{} cannot be linked for {target}: its compiler made an object for {}",
        object.unit.origin,
        host.os()
    );
    let help = format!("build on {}, or embed the kernels, without `link = true`", target.os());
    Err(Error::new(ErrorCode::BadTarget, title).help(help))
}

fn has_only_gcc_lto(object: &[u8]) -> bool {
    let Ok(elf) = ElfBytes::<AnyEndian>::minimal_parse(object) else { return false };
    let Ok(Some((symbols, names))) = elf.symbol_table() else { return false };
    for symbol in symbols {
        if matches!(names.get(symbol.st_name as usize), Ok("__gnu_lto_slim")) {
            return true;
        }
    }
    false
}
