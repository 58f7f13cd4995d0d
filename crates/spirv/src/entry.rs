//! Describes an entry point as a [`Kernel`].

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Body, Excuse, Kernel, Parameter, ParameterKind, Shader, SortedSet};
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use crate::module::Module;
use crate::reach::Reachable;
use crate::values::Layout;
use crate::words::{Id, Instruction};
use crate::{ModuleReader, doubles, shader};

impl ModuleReader<'_> {
    pub(crate) fn kernel(&self, entry: &Instruction<'_>) -> Result<Kernel, Malformed> {
        let module = self.module;
        let function = entry.operand(1);
        let symbol = entry.string(2);
        if module.body(function).is_empty() {
            return Err(Malformed(format!("the entry point `{symbol}` has no function")));
        }
        let reach = Reachable::from(module, function);
        let generic_sites = self.tracer.sites(function)?;
        let doubles = doubles::stray(module, function, &reach);
        let double_sites: SortedSet<_> =
            doubles.iter().filter_map(|&at| module.location(at)).collect();
        let mut kernel = Kernel {
            location: module.function(function).find_map(|at| module.location(at)),
            dynamic_stack: Some(reach.dynamic_stack()),
            body: Some(reach.body()),
            code_bytes: reach
                .instructions()
                .map(|(_, it)| it.bytes())
                .sum::<usize>()
                .try_into()
                .ok(),
            shared_bytes: self.shared_bytes(&reach),
            workgroup_size: self.workgroup_size(entry),
            generic_accesses: Some(generic_sites.iter().map(|site| site.count).sum()),
            generic_sites,
            double_operations: doubles.len().try_into().ok(),
            double_sites: double_sites.into_iter().collect(),
            ..Kernel::named(source_name(&symbol), symbol)
        };
        if entry.operand(0) == ExecutionModel::Kernel as u32 {
            if self.conventions.library_namespace.is_some_and(|it| kernel.name.starts_with(it)) {
                excuse_all_accesses(&mut kernel);
            }
            self.add_parameters(&mut kernel, function);
        } else {
            self.add_shader(&mut kernel, entry, &reach);
        }
        Ok(kernel)
    }

    fn add_parameters(&self, kernel: &mut Kernel, function: Id) {
        let mut block = Some(Layout::EMPTY);
        let parameters = self.module.parameters(function).map(|parameter| {
            let (kind, layout) = self.parameter(parameter);
            block = block.zip(layout).and_then(|(block, layout)| block.then(layout));
            let name = self.module.name(parameter.id);
            let prefix = self.conventions.argument_prefix;
            let name = name.map(|name| name.strip_prefix(prefix).unwrap_or(&name).to_owned());
            Parameter {
                name,
                kind: Some(kind),
                size: layout.map(|it| it.size),
                ..Parameter::default()
            }
        });
        kernel.parameters = Some(parameters.collect());
        kernel.parameter_bytes = block.map(|block| block.size);
    }

    fn parameter(&self, parameter: &Instruction<'_>) -> (ParameterKind, Option<Layout>) {
        let layout = self.values.layout(parameter.ty);
        let is_handle = matches!(
            self.module.get(parameter.ty).op,
            Some(
                Op::TypeImage
                    | Op::TypeSampler
                    | Op::TypeSampledImage
                    | Op::TypePipe
                    | Op::TypeQueue
            )
        );
        match self.module.storage_class(parameter.ty) {
            None if is_handle => (ParameterKind::Handle, Some(self.values.pointer())),
            None => (ParameterKind::Value, layout),
            // A struct by value arrives as a pointer to the kernel's own copy.
            Some(StorageClass::Function) => {
                (ParameterKind::Value, self.values.layout(self.module.pointee(parameter)))
            }
            Some(StorageClass::Workgroup) => (ParameterKind::Local, layout),
            Some(StorageClass::UniformConstant) => (ParameterKind::Constant, layout),
            Some(StorageClass::Generic) => (ParameterKind::Generic, layout),
            Some(_) => (ParameterKind::Global, layout),
        }
    }

    fn add_shader(&self, kernel: &mut Kernel, entry: &Instruction<'_>, reach: &Reachable<'_>) {
        let block = reach.variables_in(StorageClass::PushConstant).next();
        let push_constants = block.map(|variable| self.push_constants(&variable));
        // Push constants are what a shader has for arguments, and as tightly limited.
        kernel.parameter_bytes = match &push_constants {
            Some(block) => block.size.map(|size| block.offset + size),
            None => Some(0),
        };
        let is_specializable = |axis: &Axis| match *axis {
            Axis::Literal(_) => false,
            Axis::Constant(id) => !self.module.get(id).is(Op::Constant),
        };
        // A fragment shader with no code still writes depth.
        if entry.operand(0) == ExecutionModel::Fragment as u32 {
            kernel.body = Some(Body::Works);
        }
        kernel.shader = Some(Shader {
            stage: stage(entry.operand(0)),
            bindings: self.bindings(reach.variables()),
            push_constants,
            vertex_inputs: shader::attributes(&self.vertex_inputs(entry).variables),
            webgpu_workgroup_bytes: shader::webgpu_workgroup_bytes(
                reach
                    .variables_in(StorageClass::Workgroup)
                    .map(|it| Some(self.values.layout(self.module.pointee(&it))?.size)),
            ),
            specializable_workgroup_size: self.axes(entry).iter().any(is_specializable),
            ..Shader::default()
        });
    }

    fn shared_bytes(&self, reach: &Reachable<'_>) -> Option<u32> {
        let mut total = Layout::EMPTY;
        for variable in reach.variables_in(StorageClass::Workgroup) {
            let ty = self.module.pointee(&variable);
            let layout = self.values.layout(ty)?;
            // Blocks in workgroup memory all start at its first byte.
            total = match self.module.decoration(ty, Decoration::Block) {
                Some(_) => Layout { size: total.size.max(layout.size), ..layout },
                None => total.then(layout)?,
            };
        }
        Some(total.size)
    }

    fn workgroup_size(&self, entry: &Instruction<'_>) -> Option<[u32; 3]> {
        let sizes: Option<Vec<_>> = self.axes(entry).into_iter().map(|it| self.size(it)).collect();
        sizes?.try_into().ok()
    }

    pub(crate) fn size(&self, axis: Axis) -> Option<u32> {
        match axis {
            Axis::Literal(size) => Some(size),
            Axis::Constant(id) => self.values.count(id),
        }
    }

    /// What gives the size of the workgroup. Empty if the entry point has none.
    pub(crate) fn axes(&self, entry: &Instruction<'_>) -> Vec<Axis> {
        let has_workgroups = matches!(&*stage(entry.operand(0)), "compute" | "task" | "mesh");
        let mode = self.local_sizes.get(&entry.operand(1));
        // The built-in constant overrules the execution mode.
        let (operands, axis): (_, fn(u32) -> Axis) = match (self.workgroup_constant, mode) {
            (Some(constant), _) if has_workgroups => (constant.operands, Axis::Constant),
            (_, Some(mode)) if mode.is(Op::ExecutionModeId) => {
                (mode.operands_from(2), Axis::Constant)
            }
            (_, Some(mode)) => (mode.operands_from(2), Axis::Literal),
            (_, None) => return Vec::new(),
        };
        operands.iter().copied().map(axis).collect()
    }
}

/// One axis of a workgroup's size.
#[derive(Clone, Copy)]
pub(crate) enum Axis {
    Literal(u32),
    Constant(Id),
}

pub(crate) fn sets_local_size(instruction: &Instruction<'_>) -> bool {
    let mode = ExecutionMode::from_u32(instruction.operand(1));
    matches!(instruction.op, Some(Op::ExecutionMode | Op::ExecutionModeId))
        && matches!(mode, Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId))
}

pub(crate) fn is_workgroup_constant(module: &Module<'_>, instruction: &Instruction<'_>) -> bool {
    matches!(instruction.op, Some(Op::ConstantComposite | Op::SpecConstantComposite))
        && module.decoration(instruction.id, Decoration::BuiltIn)
            == Some(BuiltIn::WorkgroupSize as u32)
}

fn excuse_all_accesses(kernel: &mut Kernel) {
    for site in kernel.generic_sites.iter_mut().filter(|site| site.excuse.is_none()) {
        (site.excuse, site.cure) = (Some(Excuse::Toolkit), None);
    }
}

/// A kernel that is named after a C++ type has the symbol of that type's `typeinfo` name.
fn source_name(symbol: &str) -> String {
    let name = demangle(symbol);
    name.strip_prefix("typeinfo name for ").unwrap_or(&name).to_owned()
}

pub(crate) fn stage(model: u32) -> String {
    use ExecutionModel as Model;
    let name = match Model::from_u32(model) {
        Some(Model::GLCompute) => "compute",
        Some(Model::Vertex) => "vertex",
        Some(Model::TessellationControl) => "tessellation-control",
        Some(Model::TessellationEvaluation) => "tessellation-evaluation",
        Some(Model::Geometry) => "geometry",
        Some(Model::Fragment) => "fragment",
        Some(Model::TaskNV | Model::TaskEXT) => "task",
        Some(Model::MeshNV | Model::MeshEXT) => "mesh",
        Some(Model::RayGenerationKHR) => "ray-generation",
        Some(Model::IntersectionKHR) => "intersection",
        Some(Model::AnyHitKHR) => "any-hit",
        Some(Model::ClosestHitKHR) => "closest-hit",
        Some(Model::MissKHR) => "miss",
        Some(Model::CallableKHR) => "callable",
        Some(Model::Kernel) | None => return model.to_string(),
    };
    name.to_owned()
}
