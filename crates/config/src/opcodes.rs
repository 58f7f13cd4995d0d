//! The patterns with which the `instructions` rule names opcodes.

use glob::{MatchOptions, Pattern};

/// Globs with `|` between them, in either case: `HMMA*|v_mfma*`. One that matches the start of an
/// opcode up to a dot matches the whole, so `LDL` matches `LDL.64`.
pub struct OpcodePattern(Vec<Pattern>);

impl OpcodePattern {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let mut globs = Vec::new();
        for glob in text.split('|') {
            let glob = glob.trim();
            if glob.is_empty() {
                return Err("it is empty");
            }
            if glob.chars().any(char::is_whitespace) {
                return Err("an opcode has no operands");
            }
            globs.push(Pattern::new(glob).map_err(|error| error.msg)?);
        }
        Ok(Self(globs))
    }

    pub fn matches(&self, opcode: &str) -> bool {
        let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
        let mut start = opcode;
        loop {
            if self.0.iter().any(|glob| glob.matches_with(start, options)) {
                return true;
            }
            let Some((shorter, _)) = start.rsplit_once('.') else { return false };
            start = shorter;
        }
    }
}

#[test]
fn a_pattern_matches_whole_modifiers_in_either_case() {
    let matches = |pattern, opcode| OpcodePattern::parse(pattern).unwrap().matches(opcode);
    assert!(matches("ldg.e.128", "LDG.E.128.CONSTANT") && matches("HMMA | v_mfma*", "v_mfma_f32"));
    assert!(!matches("LD", "LDG.E") && !matches("LDG.E.12", "LDG.E.128"));
    assert!(["", "A|", "LDG R0", "[", "A***"].iter().all(|it| OpcodePattern::parse(it).is_err()));
}
