//! Opens a report that a later kernelsmith wrote, by leaving out the parts with unknown names.

use std::collections::BTreeMap;

use kernelsmith_model::{
    Compiler, ErrorCode, Failure, Finding, Image, Kernel, Module, Report, UNKNOWN_NAME, Unread,
    Waived,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// A corrupt report is still an error: only an unknown rule, figure, backend or other name is
/// tolerated.
pub(super) fn parse(json: &str) -> serde_json::Result<Report> {
    match serde_json::from_str(json) {
        Err(error) if unknown_name(&error).is_some() => {
            let mut report = serde_json::from_str(json)?;
            let mut pruner = Pruner::default();
            pruner.report(&mut report);
            serde_json::from_str(&report.to_string()).map(|report| pruner.explain(report))
        }
        result => result,
    }
}

/// "unknown rule `x`", if that is what `error` is about.
fn unknown_name(error: &serde_json::Error) -> Option<String> {
    let message = error.to_string();
    let end = message.match_indices('`').nth(1)?.0;
    message.starts_with(UNKNOWN_NAME).then(|| message[..=end].to_owned())
}

fn unknown_name_in<T: DeserializeOwned>(value: &Value) -> Option<String> {
    unknown_name(&serde_json::from_str::<T>(&value.to_string()).err()?)
}

fn elements<'a>(parent: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    parent.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

#[derive(Default)]
struct Pruner {
    /// How often a part was left out, by the part's key and the unknown name.
    left_out: BTreeMap<(String, String), usize>,
    /// The level and the message of each finding that was left out.
    findings: Vec<(String, String)>,
}

impl Pruner {
    /// Works from the leaves up, so that as little as possible is lost.
    fn report(&mut self, report: &mut Value) {
        for module in elements(report, "modules") {
            for image in elements(module, "images") {
                elements(image, "measurements").for_each(|device| self.figures(device));
                self.figures(image);
                self.optional_fields::<Image>(image, &["target", "format", "file", "repackaged"]);
            }
            self.list::<Image>(module, "images");
        }
        self.list::<Module>(report, "modules");
        self.list::<Compiler>(report, "compilers");
        self.list::<Waived>(report, "waived");
        for finding in self.list::<Finding>(report, "findings") {
            let text = |key: &str| finding[key].as_str().unwrap_or_default().to_owned();
            self.findings.push((text("level"), text("message")));
        }
        // An error with an unknown code is kept: the build did fail, and the error's text says why.
        for error in elements(report, "errors") {
            if unknown_name_in::<Failure>(error).is_some() {
                error["code"] = ErrorCode::BadReport.as_str().into();
            }
        }
    }

    /// `parent` is an image, or a measurement of one.
    fn figures(&mut self, parent: &mut Value) {
        self.list::<Unread>(parent, "unread");
        for kernel in elements(parent, "kernels") {
            let left_out = self.optional_fields::<Kernel>(kernel, &["name", "symbol"]);
            // Without their sites, all the counted accesses would seem excused.
            if left_out.iter().any(|key| key == "generic_sites") {
                kernel["generic_accesses"] = Value::Null;
            }
        }
    }

    /// Removes and returns the elements of `parent[key]` that have an unknown name.
    fn list<T: DeserializeOwned>(&mut self, parent: &mut Value, key: &str) -> Vec<Value> {
        let list = parent.get_mut(key).and_then(Value::as_array_mut).into_iter();
        let mut is_unknown = |element: &mut Value| self.note(key, unknown_name_in::<T>(element));
        list.flat_map(|list| list.extract_if(.., &mut is_unknown).collect::<Vec<_>>()).collect()
    }

    /// Removes the fields of `object` that have an unknown name, and returns their keys. Each field
    /// is parsed on its own, together with the `required` ones.
    fn optional_fields<T: DeserializeOwned>(
        &mut self,
        object: &mut Value,
        required: &[&str],
    ) -> Vec<String> {
        let mut base = json!({ "kernels": [] });
        for &key in required {
            base[key] = object[key].clone();
        }
        if unknown_name_in::<T>(object).is_none() || unknown_name_in::<T>(&base).is_some() {
            return Vec::new();
        }
        let mut removed = Vec::new();
        object.as_object_mut().into_iter().for_each(|fields| {
            fields.retain(|key, value| {
                let mut alone = base.clone();
                alone[key] = value.clone();
                let is_unknown = self.note(key, unknown_name_in::<T>(&alone));
                removed.extend(is_unknown.then(|| key.clone()));
                !is_unknown
            });
        });
        removed
    }

    fn note(&mut self, key: &str, unknown: Option<String>) -> bool {
        let count = unknown.map(|unknown| self.left_out.entry((key.to_owned(), unknown)));
        count.map(|count| *count.or_default() += 1).is_some()
    }

    fn explain(self, mut report: Report) -> Report {
        report.notices.extend(self.left_out.into_iter().map(|((key, unknown), count)| {
            format!("{unknown}: {count} of the report's `{key}` left out; upgrade kernelsmith to read them")
        }));
        for (level, message) in self.findings {
            report.notices.push(format!("a finding at `{level}` was left out: {message}"));
            if !matches!(&*level, "allow" | "warn") {
                let code = ErrorCode::PolicyDenied;
                let rendered = message.clone();
                report.errors.push(Failure { code, message, location: None, rendered });
            }
        }
        report
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edited(edit: impl FnOnce(&mut Value)) -> serde_json::Result<Report> {
        let json = include_str!("../../fixtures/formats/v1/kernelsmith-report.json");
        let mut report = serde_json::from_str(json).unwrap();
        edit(&mut report);
        parse(&report.to_string())
    }

    fn push(list: &mut Value, element: Value) {
        list.as_array_mut().unwrap().push(element);
    }

    #[test]
    fn unknown_backends_targets_and_figures_are_left_out_and_the_rest_is_whole() {
        let whole = edited(|_| {}).unwrap();
        let mut newer = edited(|report| {
            let mut module = report["modules"][0].clone();
            module["backend"] = "slang".into();
            push(&mut report["modules"], module);
            push(&mut report["compilers"], json!({"backend": "slang", "name": "", "version": ""}));
            let images = &mut report["modules"][0]["images"];
            let mut image = images[0].clone();
            image["target"] = "dxil".into();
            push(images, image);
            images[0]["unread"] = json!([{ "figure": "loop_depth", "reason": "" }]);
            images[0]["kernels"][0]["loop_depth"] = 3.into();
        })
        .unwrap();
        let notices = newer.notices.split_off(whole.notices.len());
        let names: Vec<_> = notices.iter().map(|it| it.split_once(':').unwrap().0).collect();
        let backend = "unknown backend `slang`";
        assert_eq!(
            names,
            [backend, "unknown target `dxil`", backend, "unknown figure `loop_depth`"]
        );
        assert_eq!(newer, whole);
    }

    #[test]
    fn a_denied_finding_of_an_unknown_rule_still_fails_the_report() {
        for (level, errors) in [("deny", 1), ("warn", 0)] {
            let report = edited(|report| {
                let finding =
                    json!({"rule": "too-hot", "level": level, "message": "hot", "set_by": ""});
                push(&mut report["findings"], finding);
            });
            let report = report.unwrap();
            assert_eq!(report.errors.len(), errors);
            assert!(report.notices.last().unwrap().ends_with("left out: hot"));
        }
    }

    #[test]
    fn a_kernel_loses_only_the_field_with_the_unknown_name_and_that_is_not_read_as_zero() {
        let report = edited(|report| {
            let kernel = &mut report["modules"][0]["images"][0]["kernels"][0];
            kernel["generic_sites"][0]["kind"] = "prefetch".into();
        });
        let kernel = &report.unwrap().modules[0].images[0].kernels[0];
        assert_eq!((kernel.registers, kernel.generic_accesses), (Some(16), None));
    }

    #[test]
    fn damage_is_refused_also_beside_an_unknown_name() {
        let report = edited(|report| {
            report["compilers"][0]["backend"] = "slang".into();
            report["modules"][0]["images"] = 7.into();
        });
        assert!(report.unwrap_err().to_string().starts_with("invalid type"));
    }
}
