//! The parameters of an OpenCL or SYCL kernel.

use kernelsmith_model::{Kernel, Parameter, ParameterKind};
use spirv::{Op, StorageClass};

use crate::instruction::Instruction;
use crate::reader::ModuleReader;
use crate::values::Layout;
use crate::words::Id;

impl ModuleReader<'_> {
    pub(crate) fn add_parameters(&self, kernel: &mut Kernel, function: Id) {
        let mut parameters = Vec::new();
        let mut block = Some(Layout::EMPTY);
        for parameter in self.module.parameters(function) {
            let (kind, layout) = self.kind_and_layout(parameter);
            block = match (block, layout) {
                (Some(block), Some(layout)) => block.then(layout),
                _ => None,
            };
            parameters.push(Parameter {
                name: self.parameter_name(parameter.id),
                kind: Some(kind),
                size: layout.map(|layout| layout.size),
                ..Parameter::default()
            });
        }
        kernel.parameters = Some(parameters);
        kernel.parameter_bytes = block.map(|block| block.size);
    }

    fn parameter_name(&self, parameter: Id) -> Option<String> {
        let name = self.module.name(parameter)?;
        Some(name.strip_prefix(self.conventions.argument_prefix).unwrap_or(&name).to_owned())
    }

    fn kind_and_layout(&self, parameter: &Instruction<'_>) -> (ParameterKind, Option<Layout>) {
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
}
