//! Finds the branches that `sinf` and its kin take only for a huge angle, which they reduce in a loop
//! over the stack. That loop is not the author's, and hardly ever runs.

use kernelsmith_inspect::machine::Instruction;

use super::line::Line;

/// An angle is huge from this size on.
const HUGE_ANGLE: &str = "105615";

/// The predicates that say, at one point of a function, whether an angle is huge.
#[derive(Default)]
pub(super) struct AngleTests<'a>(Vec<AngleTest<'a>>);

struct AngleTest<'a> {
    predicate: &'a str,
    value_when_huge: bool,
}

impl<'a> AngleTests<'a> {
    pub(super) fn follow(&mut self, line: &Line<'a>) {
        if !self.0.is_empty() {
            let may_be_written = line.first_operands(3);
            self.0.retain(|test| !may_be_written.contains(&test.predicate));
        }
        if let Some(test) = AngleTest::of(line) {
            self.0.push(test);
        }
    }

    /// Takes away the way that `branch` only goes for a huge angle.
    pub(super) fn cut_rare_way(&self, line: &Line<'_>, branch: &mut Instruction<'_>) {
        let ("BRA", Some(guard)) = (line.name(), line.guard) else { return };
        let predicate = guard.trim_start_matches('!');
        let Some(test) = self.0.iter().find(|test| test.predicate == predicate) else { return };
        let taken_when = !guard.starts_with('!');
        if test.value_when_huge == taken_when {
            branch.jumps.clear();
        } else if !line.operands.contains(',') {
            branch.falls_through = false;
        }
    }
}

impl<'a> AngleTest<'a> {
    /// Reads `FSETP.GE.AND P0, PT, |R2|, 105615, PT`.
    fn of(line: &Line<'a>) -> Option<Self> {
        let modifiers = line.opcode.strip_prefix("FSETP.")?;
        let [predicate, _, _, HUGE_ANGLE, ref joined_with @ ..] = line.first_operands(5)[..] else {
            return None;
        };
        let (comparison, _) = modifiers.split_once('.')?;
        let is_and = matches!(modifiers.rsplit_once('.'), Some((_, "AND")));
        let is_alone = matches!(joined_with, ["PT"]);
        let value_when_huge = match comparison {
            "GE" | "GEU" if is_and => true,
            "LT" | "LTU" if is_alone == is_and => false,
            _ => return None,
        };
        Some(Self { predicate, value_when_huge })
    }
}
