//! A crate that uses the bindings: what runs, and what does not compile.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use super::{consumer, run};
use crate::support::{INCLUDE, Project, REPOSITORY, assert_has, output_of, tool};

/// Each line has one mistake, and after `//` the words of its error.
const MISTAKES: &str = "
fill::Push { cuont: 1, ..Default::default() }; // has no field named `cuont`
fill::Push { count: 1.0, ..Default::default() }; // expected `u32`, found floating-point
aliased::U { tint: [0.0; 4], ..Default::default() }; // expected an array with a size of 3
fill::Group1 { fileld: buffer() }; // has no field named `fileld`
fill::Group1 { filled: view }; // expected `BufferBinding<'_>`, found `&TextureView`
flat_frag::Group0 { both: buffer(), picture: sampler, nearest: sampler }; // expected `&TextureView`, found `&Sampler`
mix::Group0 { params: buffer(), moved: buffer() }; // missing field `items`
shaders.sum().dispatch(pass, &read, 1); // takes 4 arguments but 3
shaders.write().dispatch(pass, &read, &passes::Step::default(), 1); // found `&BindGroup<PassesSumGroup0<'_>>`
fill::Shaders::new(device).main().dispatch(pass, &filled, &aliased::P::default(), 1); // expected `&Push`, found `&P`
awkward::Shaders::new(device); // no function or associated item named `new`
";

#[test]
#[ignore = "slow: scripts/slow"]
fn the_example_computes_and_draws() {
    let sum: u64 = (1..=1000).map(|number| 9 * number * number).sum();
    assert_has(
        run(&Project::example("wgpu")).stdout,
        &[
            "llvmpipe",
            &format!("computed [9, 36, 81, 144]…, sum {sum}\n"),
            "drew [[102, 102, 102, 255], [0, 153, 0, 204], [0, 0, 51, 204], [255, 153, 51, 204]]\n",
        ],
    );
}

#[test]
#[ignore = "slow: scripts/slow"]
fn every_language_runs_through_wgpu_and_ash_and_each_wrong_use_does_not_compile() {
    let project = consumer();
    let repository = Path::new(REPOSITORY);
    project.copy(&repository.join("fixtures/shader-bindings"), ".");
    for (fault, name) in [
        ("host-layout/kernels/k.comp", "aliased.comp"),
        ("override-variant/kernels/k.wgsl", "reverse.wgsl"),
        ("textures/kernels/k.wgsl", "textures.wgsl"),
    ] {
        let text = fs::read(repository.join("fixtures/faults").join(fault)).unwrap();
        project.write(&format!("kernels/{name}"), text);
    }
    let mut glslc = Command::new(tool("glslc"));
    output_of(glslc.current_dir(project.root.join("kernels")).args([
        "fill.comp",
        "-o",
        "ready.spv",
    ]));
    let ran = run(&project);
    assert_has(&ran.text, &["llvmpipe", "computed from `half`", "every result is right"]);
    // Only ash runs that shader.
    assert_has(&ran.text, &["kernels/aliased.comp gets no `Shaders`"]);
    assert_eq!(ran.text.matches("warning").count(), 1, "{}", ran.text);
    project.cargo("clippy -- -D warnings -D clippy::pedantic").succeeded();

    let head = "fn wrong<'a>(device: &wgpu::Device, pass: &mut wgpu::ComputePass<'_>, shaders: passes::Shaders,
        buffer: fn() -> wgpu::BufferBinding<'a>, view: &'a wgpu::TextureView, sampler: &'a wgpu::Sampler,
        read: passes::BoundSumGroup0, filled: fill::BoundGroup1) {";
    project.refuses_each_line(head, MISTAKES);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn the_code_in_the_manual_compiles() {
    let page = include_str!("../../../docs/shaders.md");
    let blocks = |language: &str| -> Vec<_> {
        let parts = page.split(&format!("```{language}\n")).skip(1).collect::<Vec<_>>();
        parts.into_iter().map(|rest| rest.split("```").next().unwrap()).collect()
    };
    let project = consumer();
    for shader in blocks("wgsl").into_iter().chain(blocks("glsl")) {
        project.write(shader.lines().next().unwrap().trim_start_matches("// "), shader);
    }
    let mut code = format!(
        "#![allow(unused)]\n{INCLUDE}use ash::vk;\nuse kernels::{{shader, vulkan::*, wgsl::*}};\nfn main() {{}}\n"
    );
    let uses = blocks("rust,ignore,shaders");
    assert!(uses.len() > 2);
    for (number, block) in uses.iter().enumerate() {
        let parameters = "device: &wgpu::Device, queue: &wgpu::Queue, pass: &mut wgpu::ComputePass<'_>, \
            render: &mut wgpu::RenderPass<'_>, uniform: &wgpu::Buffer, storage: &wgpu::Buffer, \
            view: &wgpu::TextureView, sampler: &wgpu::Sampler, format: wgpu::TextureFormat";
        writeln!(code, "fn block_{number}({parameters}) {{\n{block}}}").unwrap();
    }
    project.write("kernelsmith.toml", blocks("toml")[0]).write("src/main.rs", code);
    project.cargo("build").succeeded();
}
