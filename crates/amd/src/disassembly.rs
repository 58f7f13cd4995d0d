//! Compares code objects by what `llvm-objdump -d` prints of them.

use kernelsmith_model::SortedMap;

/// Whether `whole` has every function of `part`, with the same instructions.
pub(crate) fn is_part_of(part: &str, whole: &str) -> bool {
    let part = functions(part);
    let whole = functions(whole);
    !part.is_empty() && part.iter().all(|(symbol, code)| whole.get(symbol) == Some(code))
}

/// Each function's instructions, less what depends on where the function was placed.
fn functions(disassembly: &str) -> SortedMap<&str, Vec<&str>> {
    let mut functions = Vec::new();
    for paragraph in disassembly.split("\n\n") {
        if let Some((label, body)) = paragraph.split_once(">:\n")
            && let Some((_, symbol)) = label.split_once('<')
        {
            functions.push((symbol, instructions(body)));
        }
    }
    SortedMap::from_iter(functions)
}

fn instructions(body: &str) -> Vec<&str> {
    // Two additions after `s_getpc` add the distance to a symbol.
    let mut instructions = Vec::new();
    let mut distances = 0;
    for line in body.lines() {
        let mut code = line.split_once("//").map_or(line, |(code, _)| code).trim_ascii();
        if code.starts_with("s_getpc") {
            distances = 2;
        } else if distances > 0 && code.starts_with("s_add") {
            code = code.rsplit_once(',').map_or(code, |(rest, _)| rest);
            distances -= 1;
        }
        instructions.push(code);
    }
    let is_padding = |code: &mut &str| matches!(*code, "s_nop 0" | "s_code_end" | "...");
    while instructions.pop_if(is_padding).is_some() {}
    instructions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_the_same_wherever_they_lie_and_differ_by_any_operand() {
        let k = "\n\n0100 <k>:\n\ts_getpc_b64 s[0:1] // 0100: BE\n\ts_add_u32 s0, s0, 0xfe84\n\
                 \ts_addc_u32 s1, s1, -1\n\ts_add_u32 s2, s2, 8\n\ts_endpgm\n";
        let moved = k.replace("0100", "0900").replace("0xfe84", "64");
        let whole = format!("\n\n0000 <f>:\n\ts_trap 2{moved}\ts_code_end\n");
        assert!(is_part_of(k, &whole));
        assert!(!is_part_of(&k.replace("s2, 8", "s2, 4"), &whole));
        assert!(!is_part_of(&whole, k) && !is_part_of("", &whole));
    }
}
