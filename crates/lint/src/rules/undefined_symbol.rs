//! `undefined-symbol`: an embedded image that a driver cannot load by itself.

use kernelsmith_config::Lint;
use kernelsmith_model::{Backend, Image, Level, Module};

use crate::breach::Breach;
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Image(check) };

fn check(module: &Module, image: &Image, _: &Lint) -> Vec<Breach> {
    const SHOWN: usize = 6;
    let symbols = &image.undefined_symbols;
    if symbols.is_empty() {
        return Vec::new();
    }
    let (shown, hidden) = symbols.split_at(symbols.len().min(SHOWN));
    let mut names = format!("`{}`", shown.join("`, `"));
    if !hidden.is_empty() {
        names = format!("{names}, and {} more", hidden.len());
    }
    let fix = match module.backend {
        _ if module.prebuilt => "link the binary before you embed it",
        Backend::Cuda | Backend::Hip => {
            "define them in this file, or give its source `link = true` and `rdc = true` for a device link"
        }
        Backend::OpenCl => {
            "define them in this file, or call OpenCL's own functions in place of the C library's; \
             a function that is only `inline` has no definition in C99, so write `static inline`"
        }
        _ => {
            "define them in this file, or call the language's own functions in place of the C library's"
        }
    };
    vec![Breach {
        message: format!(
            "`{}` cannot be loaded by itself on {}: it has the undefined symbols {names}",
            module.name, image.target,
        ),
        help: Some(format!("{fix}; if your program links them at run time, allow this rule")),
        location: None,
    }]
}
