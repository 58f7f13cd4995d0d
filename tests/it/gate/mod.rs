//! The gate in whole builds: no false pass, and no false alarm.

mod baseline;
mod headers;
mod stubs;
mod targets;
mod unchecked;

use crate::support::{Project, assert_has};

#[test]
fn rdc_without_link_is_said_to_need_it() {
    let result = Project::fault("device-launch").build().try_run();
    let report = result.unwrap_or_else(|error| error.report().unwrap().clone());
    assert_has(report.notices.concat(), &["`rdc` needs `link = true`"]);
}
