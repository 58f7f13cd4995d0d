//! Opens a report that a later kernelsmith wrote, by leaving out the parts with unknown names.

use kernelsmith_model::json::{
    self, FromJson, JsonError, JsonText, Members, RawJson, RawJsonValue,
};
use kernelsmith_model::{
    Compiler, ErrorCode, Failure, Finding, Image, Kernel, Module, Report, SortedMap, Unread, Waived,
};

/// An object whose members can be removed and replaced.
type Object = SortedMap<String, JsonText>;

/// A corrupt report is still an error: only an unknown rule, figure, backend or other name is
/// tolerated.
pub(super) fn parse(text: &str) -> Result<Report, JsonError> {
    match json::parse(text) {
        Err(error) if error.unknown_name().is_some() => {
            let mut pruner = Pruner::default();
            let known = pruner.object(RawJson::parse(text)?.value())?;
            Ok(pruner.explain(json::parse(&json::to_string(&known))?))
        }
        result => result,
    }
}

/// "unknown rule `x`", if that is why `object` is no `T`.
fn unknown_name_in<T: FromJson>(object: &Object) -> Option<String> {
    Some(json::parse::<T>(&json::to_string(object)).err()?.unknown_name()?.to_owned())
}

#[derive(Default)]
struct Pruner {
    /// How often a part was left out, by the part's key and the unknown name.
    left_out: SortedMap<(String, String), usize>,
    /// The level and the message of each finding that was left out.
    findings: Vec<(String, String)>,
}

impl Pruner {
    /// Works from the leaves up, so that as little as possible is lost.
    fn object(&mut self, value: RawJsonValue<'_, '_>) -> Result<Object, JsonError> {
        const LISTS: &[&str] = &[
            "compilers",
            "errors",
            "findings",
            "images",
            "kernels",
            "measurements",
            "modules",
            "unread",
            "waived",
        ];
        let mut object = Object::new();
        for (key, member) in Members::of(value)?.all {
            let text = if LISTS.contains(&&*key) {
                self.list(&key, member)?
            } else {
                JsonText::from_json(member)?
            };
            object.insert(key.into_owned(), text);
        }
        Ok(object)
    }

    /// The list under `key`, without the elements that have an unknown name.
    fn list(&mut self, key: &str, list: RawJsonValue<'_, '_>) -> Result<JsonText, JsonError> {
        let mut kept = Vec::new();
        for element in list.to_array()? {
            let mut object = self.object(element)?;
            match self.mend(key, &mut object)? {
                None => kept.push(object),
                Some(unknown) => {
                    self.note(key, unknown);
                    if key == "findings" {
                        let mut finding = Members::of(element)?;
                        self.findings
                            .push((finding.optional("level")?, finding.optional("message")?));
                    }
                }
            }
        }
        Ok(JsonText(json::to_string(&kept)))
    }

    /// Takes out of an element what it can do without. Returns the unknown name that remains, if any.
    fn mend(&mut self, list: &str, element: &mut Object) -> Result<Option<String>, JsonError> {
        Ok(match list {
            "compilers" => unknown_name_in::<Compiler>(element),
            "findings" => unknown_name_in::<Finding>(element),
            "modules" => unknown_name_in::<Module>(element),
            "unread" => unknown_name_in::<Unread>(element),
            "waived" => unknown_name_in::<Waived>(element),
            "images" => self.remove_fields::<Image>(element, &["target", "format"])?,
            "kernels" => {
                let had_sites = element.contains_key("generic_sites");
                let unknown = self.remove_fields::<Kernel>(element, &[])?;
                // Without their sites, all the counted accesses would seem excused.
                if had_sites && !element.contains_key("generic_sites") {
                    element.remove("generic_accesses");
                }
                unknown
            }
            // An error with an unknown code is kept: the build did fail, and the error's text says why.
            "errors" if unknown_name_in::<Failure>(element).is_some() => {
                element.insert("code".to_owned(), JsonText(json::to_string(&ErrorCode::BadReport)));
                None
            }
            _ => None,
        })
    }

    /// Removes the fields that have an unknown name. Returns that name if the field is `required`.
    fn remove_fields<T: FromJson>(
        &mut self,
        object: &mut Object,
        required: &[&str],
    ) -> Result<Option<String>, JsonError> {
        loop {
            let text = json::to_string(object);
            let parsed = RawJson::parse(&text)?;
            let Err(error) = T::from_json(parsed.value()) else { return Ok(None) };
            let Some(unknown) = error.unknown_name().map(str::to_owned) else { return Err(error) };
            let members = Members::of(parsed.value())?.all;
            match members.iter().rfind(|(_, value)| value.position() <= error.position()) {
                Some((key, _)) if !required.contains(&&**key) => {
                    object.remove(&**key);
                    self.note(key, unknown);
                }
                _ => return Ok(Some(unknown)),
            }
        }
    }

    fn note(&mut self, key: &str, unknown: String) {
        *self.left_out.entry((key.to_owned(), unknown)).or_default() += 1;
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
    use serde_json::{Value, json};

    use super::*;

    fn edited(edit: impl FnOnce(&mut Value)) -> Result<Report, JsonError> {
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
        assert!(report.unwrap_err().to_string().starts_with("expected Array"));
    }
}
