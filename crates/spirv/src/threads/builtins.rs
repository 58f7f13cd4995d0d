//! The values of an entry point's inputs.

use kernelsmith_threads::code::{Op, Operand};
use spirv::{BuiltIn, Decoration, StorageClass};

use super::Lowerer;
use crate::instruction::Instruction;
use crate::module::Module;
use crate::words::Id;

/// icpx puts the built-in variables of SYCL in global memory.
pub(super) fn is_input(module: &Module<'_>, variable: &Instruction<'_>) -> bool {
    match StorageClass::from_u32(variable.operand(0)) {
        Some(StorageClass::Input) => true,
        Some(StorageClass::Output) => false,
        _ => module.decoration(variable.id, Decoration::BuiltIn).is_some(),
    }
}

impl Lowerer<'_> {
    /// One component of an input.
    pub(super) fn input(&mut self, variable: Id, component: usize) -> Operand {
        let built_in =
            self.module.decoration(variable, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let axis = component.min(2);
        let op = match built_in {
            Some(
                BuiltIn::WorkgroupId
                | BuiltIn::NumWorkgroups
                | BuiltIn::GlobalSize
                | BuiltIn::GlobalOffset
                | BuiltIn::WorkDim
                | BuiltIn::SubgroupSize
                | BuiltIn::SubgroupMaxSize
                | BuiltIn::NumSubgroups
                | BuiltIn::NumEnqueuedSubgroups
                | BuiltIn::DrawIndex
                | BuiltIn::ViewIndex
                | BuiltIn::DeviceIndex
                | BuiltIn::PrimitiveId
                | BuiltIn::PatchVertices,
            ) => Op::Uniform,
            Some(BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize) => Op::BlockSize(axis),
            _ if self.is_webgpu => Op::Varying,
            Some(BuiltIn::LocalInvocationId) => Op::ThreadIndex(axis),
            Some(BuiltIn::GlobalInvocationId) => return self.code.global_index(axis),
            Some(BuiltIn::LocalInvocationIndex) => {
                let z = self.code.compute(Op::ThreadIndex(2), 64, &[]);
                let row = self.code.index_within(z, 1);
                return self.code.index_within(row, 0);
            }
            _ => Op::Varying,
        };
        self.code.compute(op, 64, &[])
    }
}
