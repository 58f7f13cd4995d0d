//! The patterns with which the `instructions` rule names opcodes.

use glob::{MatchOptions, Pattern};

/// Globs with `|` between them, in either case: `HMMA*|v_mfma*`. One that matches the start of an
/// opcode up to a dot matches the whole, so `LDL` matches `LDL.64`.
pub struct OpcodePattern(Vec<Pattern>);

impl OpcodePattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let parse = |glob: &str| match glob.trim() {
            "" => Err("it is empty"),
            glob if glob.contains(char::is_whitespace) => Err("an opcode has no operands"),
            glob => Pattern::new(glob).map_err(|error| error.msg),
        };
        text.split('|').map(parse).collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, opcode: &str) -> bool {
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let ends = opcode.match_indices('.').map(|(end, _)| end).chain([opcode.len()]);
        let mut starts = ends.map(|end| &opcode[..end]);
        starts.any(|start| self.0.iter().any(|glob| glob.matches_with(start, options)))
    }
}

#[test]
fn a_pattern_matches_whole_modifiers_in_either_case() {
    let matches = |pattern, opcode| OpcodePattern::parse(pattern).unwrap().matches(opcode);
    assert!(matches("ldg.e.128", "LDG.E.128.CONSTANT") && matches("HMMA | v_mfma*", "v_mfma_f32"));
    assert!(!matches("LD", "LDG.E") && !matches("LDG.E.12", "LDG.E.128"));
    assert!(["", "A|", "LDG R0", "[", "A***"].iter().all(|it| OpcodePattern::parse(it).is_err()));
}
