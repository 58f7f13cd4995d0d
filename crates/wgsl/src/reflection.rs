//! What the host needs to know of a WGSL module.

use kernelsmith_model::{Image, Interface, Location, Result};

use crate::inspect::{AbstractProbe, WgslReader};
use crate::program::Program;
use crate::tokens::Tokens;

fn reader<'p>(program: &'p Program<'_>) -> WgslReader<'p> {
    WgslReader { module: &program.module, info: &program.info, text: program.source.text }
}

/// Gives the kernels of `image` their lines, and the bindings that `program` declares.
pub(crate) fn describe(image: &mut Image, program: &Program<'_>, tokens: &Tokens<'_>) {
    for kernel in &mut image.kernels {
        let line = tokens.line_of_function(&kernel.symbol);
        kernel.location = line.map(|line| Location::new(program.source.file, line));
        let measured = kernel.shader.take();
        kernel.shader = reader(program).shader(&kernel.symbol);
        if let Some(shader) = &mut kernel.shader
            && let Some(measured) = measured
        {
            // The range ends with the last member, as in all SPIR-V, and not with WGSL's padding.
            shader.push_constants = measured.push_constants;
            // Only the SPIR-V has the values of overrides.
            shader.webgpu_workgroup_bytes =
                shader.webgpu_workgroup_bytes.or(measured.webgpu_workgroup_bytes);
        }
    }
    if let Some(spirv) = &mut image.spirv {
        spirv.bindings = reader(program).bindings();
    }
}

pub(crate) fn interface(program: &Program<'_>, tokens: &Tokens<'_>) -> Result<Interface> {
    let settled = program.settle()?.program().ok();
    let settled = settled.as_ref().map(|program| &*program.module);
    let mut interface = reader(program).interface(&program.override_values()?, settled);
    add_abstract_constants(&mut interface, program, tokens)?;
    Ok(interface)
}

fn add_abstract_constants(
    interface: &mut Interface,
    program: &Program<'_>,
    tokens: &Tokens<'_>,
) -> Result<()> {
    let mut dropped = Vec::new();
    for name in tokens.untyped_constants() {
        if !has_constant(&program.module, name) {
            dropped.push(name);
        }
    }
    if dropped.is_empty() {
        return Ok(());
    }
    let mut probes = vec![AbstractProbe::new(&dropped)];
    while let Some(probe) = probes.pop() {
        let text = program.source.text.to_owned() + &probe.declarations();
        match program.source.guard(|| naga::front::wgsl::parse_str(&text))? {
            Ok(module) => AbstractProbe::add_constants(&module, interface),
            Err(_) => probes.append(&mut probe.retries()),
        }
    }
    Ok(())
}

fn has_constant(module: &naga::Module, name: &str) -> bool {
    for (_, constant) in module.constants.iter() {
        if constant.name.as_deref() == Some(name) {
            return true;
        }
    }
    false
}
