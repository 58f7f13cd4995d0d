//! How often a library and a program have the bytes of each image.

use std::fs;
use std::process::Command;

use kernelsmith::report::Format;

use crate::support::{Project, output_of};

/// `count` numbers that no compiler can pack, with `suffix` after each.
fn numbers(count: usize, suffix: &str) -> String {
    let next = |number: &u32| Some(number.wrapping_mul(1_664_525).wrapping_add(1_013_904_223));
    let numbers = std::iter::successors(Some(1), next).take(count);
    numbers.map(|number| format!("{number}{suffix}")).collect::<Vec<_>>().join(", ")
}

/// A kernel whose table makes its images far larger than the rest of the generated code.
fn large_kernel() -> Project {
    let project = Project::cuda(&format!(
        "__device__ unsigned table[] = {{ {} }};\n\
         extern \"C\" __global__ void look_up(unsigned* out) {{ *out = table[*out]; }}\n",
        numbers(100_000, "u")
    ));
    project.policy("[cuda]\ntargets = ['sm_80']");
    project
}

/// Compiles a library of the last build's code, as Cargo would, and returns its rlib.
fn library(project: &Project) -> Vec<u8> {
    let code = project.out_dir().join("kernels.rs").display().to_string();
    project.write("lib.rs", format!("#![forbid(unsafe_code)]\ninclude!({code:?});"));
    rustc(project, "lib.rs --crate-type=rlib --crate-name=kernels -Cembed-bitcode=no");
    fs::read(project.root.join("libkernels.rlib")).unwrap()
}

/// Builds and runs a program that uses that library, and returns the program.
fn program(project: &Project, main: &str) -> Vec<u8> {
    project.write("main.rs", format!("fn main() {{ {main} }}"));
    rustc(project, "main.rs --extern=kernels=libkernels.rlib");
    output_of(&mut Command::new(project.root.join("main")));
    fs::read(project.root.join("main")).unwrap()
}

fn rustc(project: &Project, arguments: &str) {
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2021", "-Dwarnings"]).args(arguments.split(' '));
    output_of(rustc.current_dir(&project.root));
}

/// How often all of `image` is in `file`.
fn copies(file: &[u8], image: &[u8]) -> usize {
    file.windows(image.len()).filter(|window| window[0] == image[0] && *window == image).count()
}

/// The rlib has `expected` bytes more than one whose images are empty, give or take a little.
#[track_caller]
fn assert_grows_by(empty: &[u8], rlib: &[u8], expected: usize) {
    let growth = rlib.len() - empty.len();
    assert!(growth.abs_diff(expected) < expected / 40, "{growth} bytes, and not {expected}");
}

#[test]
fn an_rlib_has_each_binary_twice_and_each_text_three_times() {
    let project = large_kernel();
    project.build().env("KERNELSMITH_STUB", "1").try_run().unwrap();
    let empty = library(&project);
    let report = project.passes();
    let rlib = library(&project);

    let cubin = project.image(&report, Format::Cubin);
    let fatbin = project.image(&report, Format::Fatbin);
    let ptx = project.image(&report, Format::Ptx);
    assert_eq!(copies(&rlib, &fatbin), 2);
    // A fatbin that is not compressed has the other images as they are.
    assert_eq!(copies(&rlib, &cubin), 2 + 2 * copies(&fatbin, &cubin));
    assert_eq!(copies(&rlib, &ptx), 3 + 2 * copies(&fatbin, &ptx));
    // Nor is there a copy in another form, such as an escaped one.
    assert_grows_by(&empty, &rlib, 2 * fatbin.len() + 2 * cubin.len() + 3 * ptx.len());
}

#[test]
fn a_program_has_only_the_image_that_it_names_once_and_aligned() {
    let project = large_kernel();
    let report = project.passes();
    library(&project);
    let program = program(
        &project,
        "use kernels::cuda::k;
         const _: () = assert!(k::PTX.bytes[k::PTX_TEXT.len()] == 0);
         const _: () = assert!(k::PTX_TEXT.as_bytes()[0] == k::PTX.bytes[0]);
         let cubin = std::hint::black_box(k::CUBIN.bytes);
         assert_eq!(cubin.as_ptr(), std::hint::black_box(k::CUBIN_SM_80.bytes).as_ptr());
         assert_eq!(cubin.as_ptr() as usize % 16, 0);",
    );
    assert_eq!(copies(&program, &project.image(&report, Format::Cubin)), 1);
    assert_eq!(copies(&program, &project.image(&report, Format::Fatbin)), 0);
    assert_eq!(copies(&program, &project.image(&report, Format::Ptx)), 0);
}

#[test]
fn an_rlib_has_spirv_twice_as_bytes_and_twice_as_words() {
    let project = Project::new();
    let shader = format!(
        "#version 450\nlayout(binding = 0) buffer Out {{ uint value; }};\n\
         const uint table[] = uint[]({});\nvoid main() {{ value = table[value]; }}\n",
        numbers(5000, "u")
    );
    let report = project.write("kernels/k.comp", shader).passes();
    let spirv = project.image(&report, Format::Spirv);
    assert_eq!(copies(&library(&project), &spirv), 4);

    let program = program(
        &project,
        "use kernels::vulkan::k;
         const _: () = assert!(k::SPIRV_WORDS[0] == 0x0723_0203);
         std::hint::black_box(k::SPIRV_WORDS);",
    );
    assert_eq!(copies(&program, &spirv), 1);
}
