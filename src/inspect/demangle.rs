//! Symbols to the names that their authors wrote.

use cpp_demangle::{DemangleOptions, Symbol};

/// `scale<float>(float*, int)` for its symbol. Any other text comes back as it is.
pub(crate) fn demangle(symbol: &str) -> String {
    // Without the prefix the demangler would read a kernel named `f` as the type `float`.
    let parsed = symbol.starts_with("_Z").then(|| Symbol::new(symbol).ok()).flatten();
    let options = DemangleOptions::new().no_return_type();
    parsed
        .and_then(|parsed| parsed.demangle_with_options(&options).ok())
        .unwrap_or_else(|| symbol.to_owned())
}

#[cfg(test)]
mod tests {
    use super::demangle;

    #[test]
    fn templates_keep_their_arguments_and_lose_their_return_type() {
        assert_eq!(demangle("_Z5scaleIfEvPT_i"), "scale<float>(float*, int)");
    }

    #[test]
    fn plain_names_stay_as_they_are() {
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Zork"), "_Zork");
    }
}
