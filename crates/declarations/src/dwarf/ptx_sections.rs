//! The debug sections of PTX, which are written as lists of numbers.

use kernelsmith_inspect::Malformed;

/// The contents of the section `name`, or nothing if there is none. Addresses and labels are zero.
pub(super) fn bytes(ptx: &str, name: &str) -> Result<Vec<u8>, Malformed> {
    let mut lines = ptx.lines();
    for line in &mut lines {
        if let Some(section) = line.trim_ascii().strip_prefix(".section")
            && section.trim_ascii() == name
        {
            break;
        }
    }
    let mut bytes = Vec::new();
    for line in lines {
        let line = line.split_once("//").map_or(line, |(code, _)| code).trim_ascii();
        if line == "}" {
            break;
        }
        if line.is_empty() || line == "{" || line.ends_with(':') {
            continue;
        }
        let (directive, values) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let width = match directive {
            ".b8" => 1,
            ".b16" => 2,
            ".b32" => 4,
            ".b64" => 8,
            _ => return Err(Malformed(format!("its {name} has the directive `{directive}`"))),
        };
        for value in values.split(',') {
            bytes.extend_from_slice(&number(value.trim_ascii()).to_le_bytes()[..width]);
        }
    }
    Ok(bytes)
}

/// A reference to another entry may be written as `.debug_info+42`.
fn number(value: &str) -> i128 {
    value.strip_prefix(".debug_info+").unwrap_or(value).parse().unwrap_or(0)
}
