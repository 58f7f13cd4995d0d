//! The `source` target.

use std::process::Command;

use kernelsmith::report::{ErrorCode, Format};

use super::{FILL, project};
use crate::support::{assert_has, output_of, tool};

const POLICY: &str =
    "[opencl]\ntargets = [\"source\"]\ninclude = [\"shared\"]\ndefines = { TILE = 8 }";

#[test]
fn the_text_compiles_alone_under_either_condition_with_its_lines_right() {
    let source = "#ifdef DRIVER\n#include \"once.h\"\n#endif\n\
                  #include \"once.h\" /* again,\n#include \"not there.h\" */\n\
                  #include <guarded.h>\n\
                  #ifdef NEVER\n#include \"guarded.h\"\n#include \"not there.h\"\n#endif\n\
                  kernel void k(global int* p) { *p = once() + guarded() + TILE; }\n\
                  #warning twelve\n";
    let project = project(source, POLICY);
    project.write(
        "kernels/once.h",
        "\u{feff}#pragma once\r\n#include \"once.h\"\r\nint once(void) { return 1; }",
    );
    project.write(
        "shared/guarded.h",
        "#ifndef G\n#define G\n#include <guarded.h>\nint guarded(void) { return 2; }\n#endif\n",
    );
    // No compiler is needed.
    let report = project.build().env("PATH", "/nowhere").try_run().unwrap();
    assert!(report.modules[0].images[0].kernels_unknown);
    for driver in ["-DDRIVER", "-UDRIVER"] {
        let mut clang = Command::new(tool("clang"));
        let printed = output_of(
            clang.args(["-fsyntax-only", driver]).arg(project.image_file(&report, Format::OpenCl)),
        );
        assert_has(printed, &["kernels/k.cl:12:2: warning: twelve"]);
    }
    project.edit("shared/guarded.h", "return 2", "return 3");
    assert_has(
        String::from_utf8(project.image(&project.passes(), Format::OpenCl)).unwrap(),
        &["return 3"],
    );
}

#[test]
fn beside_spirv_the_source_has_the_names_of_its_kernels() {
    let report = project(FILL, "[opencl]\ntargets = [\"source\", \"spirv64\"]").passes();
    let source = &report.modules[0].images[0];
    assert_eq!(
        (&*source.kernels[0].name, source.kernels_unknown, report.kernels().count()),
        ("fill", false, 1)
    );
}

#[test]
fn an_include_that_cannot_be_inlined_is_an_error_at_its_line() {
    let project = project("", POLICY);
    for (source, code, message) in [
        ("\n#include \"gone.h\"", ErrorCode::BadSource, "kernels/k.cl:2"),
        ("#define H \"a.h\"\n#include H", ErrorCode::BadSource, "cannot be put in place"),
        ("#include \"k.cl\"", ErrorCode::LimitExceeded, "lack a guard"),
    ] {
        let error = project.write("kernels/k.cl", source).fails();
        assert_eq!(error.code(), code);
        assert_has(error, &[message]);
    }
}
