//! The name of a source, from what toolchains have made of it. It has to outlast a rebuild, so it
//! loses process ids, hashes and targets.

/// From an ELF file's symbol for its source. nvcc's is `tmpxft_00007cf1_00000000-6_scan.compute_90.cudafe1.cpp`.
pub(crate) fn of_source(symbol: &str) -> Option<String> {
    let name = file_name(symbol);
    let Some(mut name) = name.strip_suffix(".cudafe1.cpp") else {
        return printable(name.rsplit_once('.').map_or(name, |(stem, _)| stem));
    };
    if name.starts_with("tmpxft_")
        && let Some((_, numbered)) = name.split_once('-')
        && let Some((_, own)) = numbered.split_once('_')
    {
        name = own;
    }
    printable(name.rsplit_once(".compute_").map_or(name, |(stem, _)| stem))
}

/// From the name of an object: CMake's `scan.cu.o`, or the `cc` crate's `0123456789abcdef-scan.o`.
pub(crate) fn of_member(member: &str) -> Option<String> {
    let mut name = file_name(member);
    for extension in [".o", ".obj", ".cu", ".cuda", ".hip", ".cpp"] {
        name = name.strip_suffix(extension).unwrap_or(name);
    }
    if let Some((hash, rest)) = name.split_once('-')
        && hash.len() == 16
        && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        name = rest;
    }
    printable(name)
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn printable(name: &str) -> Option<String> {
    (!name.is_empty() && !name.contains(char::is_control)).then(|| name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_toolchain_s_name_for_a_source_gives_the_same_one() {
        for symbol in [
            "tmpxft_00007cf1_00000000-6_my-scan_v1.2.compute_120.cudafe1.cpp",
            "tmpxft_00007d33_00000000-6_my-scan_v1.2.cudafe1.cpp",
            "my-scan_v1.2.cudafe1.cpp",
            "/src/my-scan_v1.2.hip",
        ] {
            assert_eq!(of_source(symbol).unwrap(), "my-scan_v1.2");
        }
        for member in ["scan.cu.o", r"k.dir\src\scan.cu.obj", "0123456789abcdef-scan.o"] {
            assert_eq!(of_member(member).unwrap(), "scan");
        }
        assert_eq!((of_source(""), of_member("a\nb.o")), (None, None));
    }
}
