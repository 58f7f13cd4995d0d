//! The architectures in `NVCC_APPEND_FLAGS` and `NVCC_PREPEND_FLAGS`. They become targets, and nvcc
//! does not see them, since it is run for one architecture at a time.

use kernelsmith_backend::c::flags;

const ARCH: &[&str] = &["-arch", "--gpu-architecture"];
const CODE: &[&str] = &["-code", "--gpu-code"];
const GENCODE: &[&str] = &["-gencode", "--generate-code"];

pub(crate) fn all() -> Vec<&'static str> {
    [ARCH, CODE, GENCODE].concat()
}

/// The variable's `value` without its architectures. `None` if it has none.
pub(crate) fn without(value: &str) -> Option<String> {
    let words = flags::raw_words(value);
    let kept = flags::without_options(&words, &all());
    (kept.len() < words.len()).then(|| kept.join(" "))
}

/// What the variable's `value` has nvcc build: names of targets, `native`, `all` or `all-major`.
pub(crate) fn targets(value: &str) -> Vec<String> {
    let words = flags::split(value);
    let mut lists = flags::values(&words, CODE);
    let mut names = Vec::new();
    if lists.is_empty()
        && let Some(&arch) = flags::values(&words, ARCH).last()
    {
        names.push(arch.to_owned());
        // Alone, `-arch=sm_90` is short for the machine code and its PTX.
        if let Some(number) = arch.strip_prefix("sm_") {
            names.push(format!("compute_{number}"));
        }
    }
    for specification in flags::values(&words, GENCODE) {
        lists.push(specification.split_once("code=").map_or(specification, |(_, list)| list));
    }
    for list in lists {
        for name in list.split([',', '[', ']', '\\']) {
            if !name.is_empty() && !name.starts_with("arch=") {
                names.push(name.to_owned());
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_name_architectures_gives_its_targets_and_leaves_the_other_flags() {
        for (flags, expected) in [
            ("-arch=sm_89", "sm_89 compute_89"),
            ("--gpu-architecture native", "native"),
            ("-arch compute_80 -code=sm_80,sm_86", "sm_80 sm_86"),
            (
                "--generate-code arch=compute_86,code=sm_86 -gencode=code=sm_90,arch=compute_90",
                "sm_86 sm_90",
            ),
            ("-gencode=arch=compute_80,code=[sm_80,compute_80]", "sm_80 compute_80"),
            (r#"-gencode arch=compute_80,code=\"sm_80,compute_80\""#, "sm_80 compute_80"),
        ] {
            let value = format!("-DA=\"b c\" {flags} -O3");
            assert_eq!(targets(&value).join(" "), expected);
            assert_eq!(without(&value).unwrap(), "-DA=\"b c\" -O3");
        }
        assert_eq!(without("-O3"), None);
    }
}
