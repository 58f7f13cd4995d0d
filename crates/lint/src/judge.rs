//! Runs every check.

use crate::checks;
use crate::input::LintInput;
use crate::ledger::{Ledger, Verdict};
use crate::subject::Subject;

pub fn judge(input: LintInput<'_>) -> Verdict {
    let mut ledger = Ledger::new(input);
    for &reading in &input.readings() {
        let records = input.records(reading);
        let image = Subject::image(input, reading, &records);
        checks::whole_image::check(&image, &mut ledger);
        for kernel in reading.kernels() {
            let subject = image.kernel(kernel);
            let mut reported = checks::limits::check(&subject, kernel, &mut ledger);
            checks::lines::check(&subject, kernel, &mut reported, &mut ledger);
            checks::changes::check(&subject, kernel, &reported, &mut ledger);
        }
    }
    checks::sizes::check(input, &mut ledger);
    checks::idle::check(input, &mut ledger);
    checks::overrides::check(input, &mut ledger);
    ledger.close()
}
