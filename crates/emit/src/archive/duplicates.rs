//! Refuses a symbol that two modules or two crates define.
//!
//! A linker takes the first definition that it finds in an archive, and never looks at the others. So
//! the modules of one build are compared here. For other crates, a small object with a *claim* for each
//! symbol is always linked, and the linker refuses two claims of one name.

use std::collections::HashMap;

use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Error, ErrorCode, Result};

use super::claims::{self, Claim};
use super::host_object::HostObject;
use super::host_symbols::{self, ObjectFormat};
use super::private_symbols::ONE_PER_BUILD;

/// Starts a claim's name, which is all that the linker's error shows.
const PREFIX: &str = "kernelsmith.defined_in_two_crates.";
const HELP: &str = "the linker would take one for both: give each its own name, with a macro in the \
                    case of variants, or make it `static` if no other file uses it";

/// The object with the claims of `objects`. `None` if they define nothing that can be read.
pub(super) fn claims(objects: &[HostObject<'_>]) -> Result<Option<Vec<u8>>> {
    let mut format = None;
    let mut claims = Vec::new();
    let mut definers = HashMap::new();
    let mut errors = Vec::new();
    for object in objects {
        let Some(definitions) = host_symbols::read(object.bytes) else { continue };
        format = Some(definitions.format);
        let value = object.digest.short();
        for symbol in definitions.symbols {
            if ONE_PER_BUILD.contains(&symbol.as_str()) {
                continue;
            }
            claims.push(Claim { name: format!("{PREFIX}{symbol}"), value });
            if let Some(first) = definers.insert(symbol.clone(), &object.title) {
                let title = format!(
                    "`{}` is defined by {first} and by {}",
                    demangle(&symbol),
                    object.title
                );
                errors.push(Error::new(ErrorCode::BadSource, title).help(HELP));
            }
        }
    }
    Error::all(errors)?;
    Ok(match format {
        _ if claims.is_empty() => None,
        Some(ObjectFormat::Elf { machine, flags }) => {
            Some(claims::elf_object(machine, flags, &claims))
        }
        Some(ObjectFormat::Coff { machine }) => Some(claims::coff_object(machine, &claims)),
        None => None,
    })
}
