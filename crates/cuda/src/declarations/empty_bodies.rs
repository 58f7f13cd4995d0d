//! A preprocessed module whose kernels do nothing, which compiles in a fraction of the time.
//!
//! The text is only scanned for brackets, and may be misread. The compiler's account of the result
//! is compared with that of the module itself.

use kernelsmith_inspect::preprocessed::marker;
use kernelsmith_model::sorted;
use kernelsmith_model::text::occurrences;

/// What the preprocessor makes of `__global__`, with GCC and with MSVC.
const GLOBAL: [&str; 2] = ["((global))", "(__global__)"];
/// nvcc leaves a parameter that has this attribute out of the debug information.
const GRID_CONSTANT: [&str; 2] =
    ["__attribute__((grid_constant))", "__declspec(__grid_constant__)"];

pub(super) fn of(text: &str) -> String {
    let mut starts: Vec<usize> = Vec::new();
    for attribute in &GLOBAL {
        for at in occurrences(text.as_bytes(), attribute.as_bytes()) {
            starts.push(at + attribute.len());
        }
    }
    sorted::sort(&mut starts);

    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    for start in starts {
        if start < copied {
            continue;
        }
        let Some(body) = body_after(text, start) else { continue };
        result.push_str(&text[copied..body.start]);
        // What follows the body depends on the file that it seems to be in, and on the packing.
        for line in text[body.clone()].lines() {
            if marker(line).is_some() || line.starts_with("#pragma pack") {
                result.push('\n');
                result.push_str(line);
                result.push('\n');
            }
        }
        copied = body.end;
    }
    result + &text[copied..]
}

/// `text` without `__grid_constant__`, which changes no type.
pub(super) fn without_grid_constants(text: &str) -> String {
    let mut result = text.to_owned();
    for attribute in &GRID_CONSTANT {
        for at in occurrences(text.as_bytes(), attribute.as_bytes()) {
            result.replace_range(at..at + attribute.len(), &" ".repeat(attribute.len()));
        }
    }
    result
}

/// What lies between the braces of the function whose header goes on at `at`, unless it is only declared.
fn body_after(text: &str, mut at: usize) -> Option<std::ops::Range<usize>> {
    let bytes = text.as_bytes();
    let mut depth = 0_usize;
    let mut start = None;
    loop {
        match *bytes.get(at)? {
            b';' if depth == 0 => return None,
            b'{' if depth == 0 => {
                start = Some(at + 1);
                depth = 1;
            }
            b'(' | b'{' => depth += 1,
            b')' | b'}' => {
                depth = depth.checked_sub(1)?;
                if let Some(start) = start
                    && depth == 0
                {
                    return Some(start..at);
                }
            }
            b'"' | b'\'' => at = last_of_literal(text, at)?,
            _ => {}
        }
        at += 1;
    }
}

/// Where the literal ends whose first quote is at `start`.
fn last_of_literal(text: &str, start: usize) -> Option<usize> {
    let bytes = text.as_bytes();
    let quote = bytes[start];
    let mut prefix_start = start;
    while prefix_start > 0 && bytes[prefix_start - 1].is_ascii_alphanumeric() {
        prefix_start -= 1;
    }
    let prefix = &text[prefix_start..start];
    if quote == b'\'' && !matches!(prefix, "" | "L" | "u" | "U" | "u8") {
        // It separates digits.
        return Some(start);
    }
    if quote == b'"' && prefix.ends_with('R') {
        let (delimiter, _) = text[start + 1..].split_once('(')?;
        let end = format!("){delimiter}\"");
        return Some(start + text[start..].find(&end)? + end.len() - 1);
    }
    let mut at = start + 1;
    while *bytes.get(at)? != quote {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

#[test]
fn only_the_bodies_of_kernels_go_whatever_their_literals_hold() {
    let text = r#"__attribute__((global)) void declared(int); void host() { stays(); }
__attribute__((global)) __attribute__((launch_bounds(32))) void k(A<B{1}> a) { if (1'000) { f('}', "\"}", R"x(}")x"); }
# 7 "k.cu"
#pragma unroll
} int after;"#;
    let expected = r#"__attribute__((global)) void declared(int); void host() { stays(); }
__attribute__((global)) __attribute__((launch_bounds(32))) void k(A<B{1}> a) {
# 7 "k.cu"
} int after;"#;
    assert_eq!(of(text), expected);
}
