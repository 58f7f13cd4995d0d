//! The manual's sections on rules and error codes.

use kernelsmith::report::ErrorCode;
use kernelsmith::{Rule, for_cli};

pub(crate) fn rule(rule: Rule) -> &'static str {
    section(for_cli::RULES_PAGE, rule.as_str())
}

pub(crate) fn error(code: ErrorCode) -> &'static str {
    section(for_cli::ERRORS_PAGE, code.as_str())
}

fn section(page: &'static str, name: &str) -> &'static str {
    let heading = format!("`{name}`");
    page.split("\n## ")
        .find_map(|section| section.strip_prefix(&heading))
        .unwrap_or_default()
        .trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_and_error_code_has_a_section() {
        assert!(Rule::ALL.iter().all(|&one| rule(one).starts_with("**Finds**")));
        assert!(ErrorCode::ALL.iter().all(|&code| !error(code).is_empty()));
    }
}
