//! One file per rule. A new rule is its file, its line in [`definition`], its section in
//! `docs/rules.md` and its fixture.

mod access_before_wait;
mod bank_conflict;
pub(crate) mod binary_size;
mod compiler_warning;
mod device_limits;
mod divergent_barrier;
mod double_precision;
mod dynamic_stack;
mod global_address_space;
mod index_overflow;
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
mod uncoalesced_access;
mod undefined_symbol;
pub(crate) mod unused_override;

use kernelsmith_model::{Figure, Rule};

use crate::definition::{Check, Definition};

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
        Rule::DivergentBarrier => &divergent_barrier::RULE,
        Rule::IndexOverflow => &index_overflow::RULE,
        Rule::AccessBeforeWait => &access_before_wait::RULE,
        Rule::UncoalescedAccess => &uncoalesced_access::RULE,
        Rule::BankConflict => &bank_conflict::RULE,
    }
}

/// The rule whose lines `figure` counts. Such a figure may only be read while its rule is on.
pub(crate) fn counted_by(figure: Figure) -> Option<Rule> {
    let counts = |rule: &Rule| matches!(&definition(*rule).check, Check::Lines(check) if check.figure == figure);
    Rule::ALL.iter().copied().find(counts)
}
