use super::*;
use crate::{Report, Rule, SortedMap, impl_json};

#[derive(Debug, Default, PartialEq)]
struct Sample {
    name: String,
    line: Option<u32>,
    ty: Option<Rule>,
    size: u64,
    parts: SortedMap<usize, Vec<(i64, bool)>>,
}
impl_json!(Sample { name, line, ty as "type": optional, size: defaulted, parts: optional });

#[test]
fn only_an_optional_field_is_left_out_and_only_a_required_one_is_missed() {
    assert_eq!(to_string(&Sample::default()), r#"{"name":"","line":null,"size":0}"#);
    assert_eq!(parse(r#"{"later": [1], "name": ""}"#), Ok(Sample::default()));
    let error = parse::<Sample>("\n{}").unwrap_err();
    assert_eq!(error.to_string(), "missing field `name`, on line 2");
}

#[test]
fn any_text_comes_back_and_is_what_serde_json_reads() {
    let sample = Sample {
        name: "\"\\\n\u{1}\u{7f}é\u{2028}😀".to_owned(),
        line: Some(u32::MAX),
        ty: Some(Rule::RegisterSpill),
        size: u64::MAX,
        parts: [(3, vec![(i64::MIN, true)])].into(),
    };
    let value: serde_json::Value = serde_json::from_str(&to_string(&sample)).unwrap();
    assert_eq!(value["name"], sample.name);
    assert_eq!(value["type"], "register-spill");
    assert_eq!(parse(&to_pretty_string(&sample)), Ok(sample));
    assert_eq!(parse::<String>(r#""\ud83d\ude00\u00e9\/""#).unwrap(), "😀é/");
}

#[test]
fn an_unknown_name_is_told_from_damage() {
    let error = |json| parse::<Sample>(json).unwrap_err();
    let later = error(r#"{"name": "", "type": "too-hot"}"#);
    assert_eq!(later.unknown_name(), Some("unknown rule `too-hot`"));
    for damaged in [r#"{"name": 1}"#, r#"{"name": "", "line": -1}"#, "{", &"[".repeat(100_000)] {
        assert_eq!(error(damaged).unknown_name(), None);
    }
}

#[test]
fn the_first_release_s_report_survives_the_cache_s_format_and_our_json() {
    let stored = include_str!("../../../../fixtures/formats/v1/kernelsmith-report.json");
    let report: Report = parse(stored).unwrap();
    let cached = crate::binary::encode(&report.modules);
    assert_eq!(crate::binary::decode(cached.into()), Some(report.modules.clone()));
    assert_eq!(parse(&report.to_json()), Ok(report));
}
