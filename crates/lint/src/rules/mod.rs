//! One file per rule. A new rule is its file, its line in [`definition`], its section in
//! `docs/rules.md` and its fixture.

pub(crate) mod binary_size;
mod compiler_warning;
mod device_limits;
mod double_precision;
mod dynamic_stack;
mod global_address_space;
mod instructions;
mod local_memory_in_loop;
mod missing_kernel;
mod occupancy;
mod parameter_size;
mod register_spill;
mod registers;
pub(crate) mod regression;
mod shared_memory;
mod spirv_requirements;
mod stack_frame;
mod undefined_symbol;
pub(crate) mod unused_override;

use kernelsmith_model::Rule;

use crate::definition::Definition;

pub(crate) fn definition(rule: Rule) -> &'static Definition {
    match rule {
        Rule::RegisterSpill => &register_spill::RULE,
        Rule::GlobalAddressSpace => &global_address_space::RULE,
        Rule::StackFrame => &stack_frame::RULE,
        Rule::Registers => &registers::RULE,
        Rule::SharedMemory => &shared_memory::RULE,
        Rule::Occupancy => &occupancy::RULE,
        Rule::ParameterSize => &parameter_size::RULE,
        Rule::DoublePrecision => &double_precision::RULE,
        Rule::DynamicStack => &dynamic_stack::RULE,
        Rule::SpirvRequirements => &spirv_requirements::RULE,
        Rule::CompilerWarning => &compiler_warning::RULE,
        Rule::Regression => &regression::RULE,
        Rule::UndefinedSymbol => &undefined_symbol::RULE,
        Rule::UnusedOverride => &unused_override::RULE,
        Rule::LocalMemoryInLoop => &local_memory_in_loop::RULE,
        Rule::MissingKernel => &missing_kernel::RULE,
        Rule::Instructions => &instructions::RULE,
        Rule::DeviceLimits => &device_limits::RULE,
        Rule::BinarySize => &binary_size::RULE,
    }
}
