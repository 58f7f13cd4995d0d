//! Report formats: each is read by its real consumer, and each escapes kernel names.

use std::process::Command;

use serde_json::{Value, json};

use super::{DENY_SPILLS, FINDINGS};
use crate::support::{Project, REPOSITORY, Run, assert_has, crate_source, output_of, tool};

const AWKWARD: &str = "</script><img src=x><b>|`[a](b){0}\u{1b}[31m";

/// A real report in `r.json`, with `starved` named awkwardly, and `more` kernels added.
fn reported(more: u32) -> Project {
    let project = Project::new();
    project.fixture("cuda/spill.cu").policy(DENY_SPILLS);
    project.write("my kernels/spill.cu", project.read("kernels/spill.cu"));
    let mut check = project.cli_command("check --format json --kernel starved");
    let json = super::ends_with(check.arg("my kernels"), FINDINGS).stdout;
    let awkward = json!(AWKWARD).to_string();
    let mut report: Value =
        serde_json::from_str(&json.replace("starved", awkward.trim_matches('"'))).unwrap();
    let kernels = report["modules"][0]["images"][0]["kernels"].as_array_mut().unwrap();
    for number in 0..more {
        let mut kernel = kernels[0].clone();
        kernel["name"] = json!(format!("k_{number}"));
        kernel["registers"] = json!(number % 200);
        kernel["stack_bytes"] = json!(number);
        kernels.push(kernel);
    }
    project.write("r.json", report.to_string());
    project
}

#[test]
fn a_table_of_thousands_shows_the_worst_hundred_unless_all_are_asked_for() {
    let project = reported(2000);
    let rows = |text: &str| text.lines().filter(|line| line.starts_with("k_")).count();
    let table = project.cli("report r.json", FINDINGS).stdout;
    assert_eq!(rows(&table), 99);
    assert_has(table, &["2001 kernels (100 shown; --top all shows all): 1 denied"]);
    assert_eq!(rows(&project.cli("report r.json --top all", FINDINGS).stdout), 2000);
}

#[test]
fn names_are_escaped_in_a_terminal_and_in_markdown() {
    let project = reported(0);
    let mut table = project.cli_command("report r.json");
    let table = super::ends_with(table.env("CLICOLOR_FORCE", "1"), FINDINGS).stdout;
    assert_has(table, &["{0}\u{fffd}[31m"]);
    let markdown = project.cli("report r.json --format markdown", FINDINGS).stdout;
    assert_has(&markdown, &[r"| \</script\>\<img src=x\>\<b\>\|\`\[a\](b){0}"]);
    assert_eq!(markdown.matches('<').count(), markdown.matches(r"\<").count());
}

#[test]
fn sarif_is_valid_and_points_at_the_line() {
    let project = reported(0);
    project.write(".git", "");
    project.cli("report r.json --format sarif -o r.sarif", FINDINGS);
    let schema = crate_source("serde-sarif", "0.8.0").join("src/schema.json");
    let validate = || {
        let mut validator = Command::new(tool("jsonschema"));
        Run::of(validator.arg("--instance").arg(project.root.join("r.sarif")).arg(&schema))
    };
    validate().succeeded();
    let log: Value = serde_json::from_str(&project.read("r.sarif")).unwrap();
    let result = &log["runs"][0]["results"][0];
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "my%20kernels/spill.cu");
    assert_eq!(place["region"]["startLine"], 17);
    assert_has(result["message"]["text"].as_str().unwrap(), &[r"\[a\](b){{0}}", "spills"]);

    project.edit("r.sarif", "\"level\": \"error\"", "\"level\": \"deny\"");
    validate().failed();
}

#[test]
fn sarif_and_annotations_place_every_finding_in_the_repository() {
    let project = reported(0);
    project.write("../.git", "");
    let mut report: Value = serde_json::from_str(&project.read("r.json")).unwrap();
    let found = report["findings"][0].clone();
    let with = |changes: Value| {
        let mut finding = found.clone();
        finding.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        finding
    };
    report["findings"] = json!([
        with(json!({ "file": "../common/a,b.cuh", "message": "5%\n::error::no" })),
        with(json!({ "file": "/usr/include/other.h" })),
        with(json!({ "file": null, "line": null, "module": null })),
    ]);
    project.write("r.json", report.to_string());

    let sarif = project.cli("report r.json --format sarif", FINDINGS).stdout;
    let run = &serde_json::from_str::<Value>(&sarif).unwrap()["runs"][0];
    let places = run["results"].as_array().unwrap().iter().map(|result| {
        let place = &result["locations"][0]["physicalLocation"];
        format!(
            "{}:{}",
            place["artifactLocation"]["uri"].as_str().unwrap(),
            place["region"]["startLine"]
        )
    });
    let expected = ["common/a%2Cb.cuh:17", "app/my%20kernels/spill.cu:1", "app/kernelsmith.toml:1"];
    assert_eq!(places.collect::<Vec<_>>(), expected);
    for rule in run["tool"]["driver"]["rules"].as_array().unwrap() {
        assert!((10..1024).contains(&rule["shortDescription"]["text"].as_str().unwrap().len()));
    }

    let printed = project.cli("report r.json --format github", FINDINGS).stdout;
    let commands: Vec<_> = printed.lines().filter(|line| line.starts_with("::")).collect();
    assert_eq!(commands.len(), 3);
    let first =
        "::error file=common/a%2Cb.cuh,line=17,title=register-spill::5%25%0A::error::no%0Ahelp";
    assert!(commands[0].starts_with(first), "{printed}");
    assert_has(commands[1], &["file=app/my kernels/spill.cu,line=1", "at /usr/include/other.h:17"]);
}

#[test]
fn a_shaders_line_is_one_sarif_result_for_all_its_targets_and_importers() {
    let project = Project::new();
    let user = "enable wgpu_f64;\nvar<private> x: f32;\n@compute @workgroup_size(1) fn main() { x = tenth(x); }";
    project
        .write(".git", "")
        .write("kernels/a.wgsl", user)
        .write("kernels/b.wgsl", user)
        .write("shared.wgsl", "\nfn tenth(x: f32) -> f32 { return f32(0.1lf * f64(x)); }\n")
        .policy("[wgsl]\ntargets = ['vulkan1.1', 'vulkan1.3']\n[lints]\ndouble-precision = 'warn'");
    let mut build = project.build();
    build.transform("*.wgsl", |source| {
        Ok(source.marked_text() + "\n" + &source.read_marked("shared.wgsl")?)
    });
    let report = build.try_run().unwrap();
    assert_eq!(report.findings.len(), 4);
    project.write("r.json", serde_json::to_string(&report).unwrap());
    let log: Value =
        serde_json::from_str(&project.cli("report r.json --format sarif", 0).stdout).unwrap();
    let [result] = &log["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{log}") };
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "shared.wgsl");
    assert_eq!(place["region"]["startLine"], 2);
    assert_has(&result["message"]["text"], &["on vulkan1.1", "on vulkan1.3"]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn in_a_browser_twenty_thousand_kernels_are_paged_sorted_searched_and_charted() {
    let project = reported(19_999);
    project.cli("report r.json --format html -o r.html", FINDINGS);
    let reader = std::fs::read_to_string(format!("{REPOSITORY}/fixtures/cli/use_page.js")).unwrap();
    project.edit("r.html", "</body>", &format!("<script>{reader}</script></body>"));

    let mut browser = Command::new(tool("chromium"));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
    ]);
    browser.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    // Chromium refuses to start as root with its sandbox on.
    browser.args((output_of(Command::new("id").arg("-u")).trim() == "0").then_some("--no-sandbox"));
    browser.arg(format!("--user-data-dir={}", project.home.join("browser").display()));
    let page = Run::of(browser.arg(project.root.join("r.html"))).succeeded().stdout;
    let mut seen: Value = serde_json::from_str(page.split("SEEN").nth(1).unwrap()).unwrap();

    assert_has(seen["marked"].take(), &["17  extern", "starved(float* data"]);
    let expected = json!({
        "count": "200 of 20000", "worst": AWKWARD, "dots": 200, "marked": null, "injected": 0,
        "afterMore": 400, "mostStack": "k_19998", "leastStack": "k_0", "found": 11,
    });
    assert_eq!(seen, expected);
}
