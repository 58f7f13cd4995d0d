//! Demangles C++ symbols.

/// `scale<float>(float*, int)` for its symbol. Any other text comes back as it is.
pub fn demangle(symbol: &str) -> String {
    let symbol = without_module_id(symbol).unwrap_or(symbol);
    // Without the prefix the demangler would read a kernel named `f` as the type `float`.
    let name = if symbol.starts_with("_Z") { name_of(symbol) } else { None };
    name.unwrap_or_else(|| symbol.to_owned())
}

#[cfg(feature = "cpp")]
fn name_of(symbol: &str) -> Option<String> {
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

/// No backend of this build mangles its symbols.
#[cfg(not(feature = "cpp"))]
fn name_of(_symbol: &str) -> Option<String> {
    None
}

/// In relocatable code, nvcc puts `__nv_static_`, a length and the module's id before a local symbol.
fn without_module_id(symbol: &str) -> Option<&str> {
    let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    rest.get(length.parse().ok()?..)?.strip_prefix('_')
}

#[cfg(all(test, feature = "cpp"))]
mod tests {
    use super::demangle;

    #[test]
    fn templates_keep_their_arguments_and_lose_their_return_type() {
        assert_eq!(demangle("_Z5scaleIfEvPT_i"), "scale<float>(float*, int)");
    }

    #[test]
    fn a_static_kernel_of_relocatable_code_has_the_name_that_it_has_otherwise() {
        assert_eq!(demangle("__nv_static_25__feb29947_4_a_cu_9d100d48__Z4fillPi"), "fill(int*)");
    }

    #[test]
    fn plain_names_stay_as_they_are() {
        assert_eq!(demangle("f"), "f");
        assert_eq!(demangle("_Zork"), "_Zork");
    }
}
