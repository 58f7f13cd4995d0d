//! Sets the defaults of a module's specialisation constants.

use std::collections::HashSet;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Scalar, SortedMap};
use spirv::{Decoration, Op};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::table::IdTable;
use crate::values::scalar_type;
use crate::words::{Id, RawInstruction, Words};

/// The module as a driver sees it after specialisation. `values` are by name or by id, and those
/// that are for no constant of this module are passed over.
pub fn specialized(bytes: &[u8], values: &SortedMap<String, String>) -> Result<Vec<u8>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let constants = spec_constants(&module);
    let mut by_spec_id = SortedMap::new();
    for &SpecConstant { spec_id, definition } in &constants {
        let name = module.name(definition.id);
        for (key, value) in values {
            if name.as_ref() != Some(key) && key.parse() != Ok(spec_id) {
                continue;
            }
            let scalar = scalar_type(&module.get(definition.ty));
            let Some(bits) = scalar.and_then(|scalar| bits_of(scalar, value)) else {
                let ty = scalar.map_or("unknown", Scalar::as_str);
                let what = format!("the constant `{key}`, of type {ty}, cannot be `{value}`");
                return Err(Malformed(what));
            };
            if let Some(earlier) = by_spec_id.insert(spec_id, bits)
                && earlier != bits
            {
                let what = format!("the constant {spec_id} has two values, by name and by id");
                return Err(Malformed(what));
            }
        }
    }
    let mut defaults = IdTable::new(&module);
    for constant in &constants {
        if let Some(&bits) = by_spec_id.get(&constant.spec_id) {
            defaults.set(constant.definition.id, bits);
        }
    }
    with_defaults(&words, &defaults)
}

/// glslang makes `local_size_x_id = 0` a second constant 0, whose default is 1 whatever the source
/// declares for that id. This gives it the declared default. `None` if there is no such constant.
pub fn with_workgroup_defaults(bytes: &[u8]) -> Result<Option<Vec<u8>>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let axes = possible_axes(&module);
    let mut implicit = Vec::new();
    let mut declared = SortedMap::new();
    for constant in spec_constants(&module) {
        let Instruction { op: Some(Op::SpecConstant), id, operands: &[default], .. } =
            *constant.definition
        else {
            continue;
        };
        if default == 1 && axes.contains(&id) && module.name(id).is_none() {
            implicit.push(constant);
        } else {
            declared.insert(constant.spec_id, u64::from(default));
        }
    }

    let mut defaults = IdTable::new(&module);
    let mut has_changed = false;
    for constant in implicit {
        // No workgroup is 0 wide.
        if let Some(&size @ 2..) = declared.get(&constant.spec_id) {
            defaults.set(constant.definition.id, size);
            has_changed = true;
        }
    }
    if !has_changed {
        return Ok(None);
    }
    Ok(Some(with_defaults(&words, &defaults)?))
}

/// The constants that may be an axis of a workgroup's size.
fn possible_axes(module: &Module<'_>) -> HashSet<Id> {
    let mut axes = HashSet::new();
    for global in module.globals() {
        let ids = match global.op {
            Some(Op::SpecConstantComposite) => global.operands,
            Some(Op::ExecutionModeId) => global.operands_from(2),
            _ => continue,
        };
        for &id in ids {
            axes.insert(id);
        }
    }
    axes
}

struct SpecConstant<'a> {
    spec_id: u32,
    definition: &'a Instruction<'a>,
}

fn spec_constants<'a>(module: &'a Module<'_>) -> Vec<SpecConstant<'a>> {
    let mut constants = Vec::new();
    for definition in module.globals() {
        if let Some(spec_id) = module.decoration(definition.id, Decoration::SpecId) {
            constants.push(SpecConstant { spec_id, definition });
        }
    }
    constants
}

fn with_defaults(words: &Words, defaults: &IdTable<'_, u64>) -> Result<Vec<u8>, Malformed> {
    let mut output = words.header_only();
    for instruction in words.instructions() {
        let instruction = instruction?;
        if let &[_ty, id, ..] = instruction.operands()
            && let Some(&bits) = defaults.get(id)
        {
            push_with_default(&mut output, instruction, bits)?;
        } else {
            output.copy(instruction);
        }
    }
    Ok(output.to_bytes())
}

/// An instruction that is no specialisation constant is copied as it is.
fn push_with_default(
    output: &mut Words,
    instruction: RawInstruction<'_>,
    bits: u64,
) -> Result<(), Malformed> {
    match instruction.op() {
        Some(Op::SpecConstantTrue | Op::SpecConstantFalse) => {
            let op = if bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
            output.push(op, instruction.operands())
        }
        Some(Op::SpecConstant) => {
            let mut operands = instruction.operands().to_vec();
            // The value follows the type and the result, with its low word first.
            for (word, half) in operands[2..].iter_mut().zip(bits.to_le_bytes().as_chunks().0) {
                *word = u32::from_le_bytes(*half);
            }
            output.push(Op::SpecConstant, &operands)
        }
        _ => {
            output.copy(instruction);
            Ok(())
        }
    }
}

/// `value` as SPIR-V has it, with a negative integer sign-extended. A 16-bit float is given as bits.
fn bits_of(scalar: Scalar, value: &str) -> Option<u64> {
    let width = 8 * scalar.size();
    match scalar {
        Scalar::Bool => match value {
            "0" | "false" => Some(0),
            "1" | "true" => Some(1),
            _ => None,
        },
        Scalar::F32 => Some(value.parse::<f32>().ok()?.to_bits().into()),
        Scalar::F64 => Some(value.parse::<f64>().ok()?.to_bits()),
        Scalar::F16 | Scalar::Bf16 => {
            Some(u16::from_str_radix(value.strip_prefix("0x")?, 16).ok()?.into())
        }
        _ if scalar.is_signed() => {
            let number = value.parse::<i64>().ok()?;
            let spare = 64_u64.checked_sub(width)?;
            let fits = number << spare >> spare == number;
            fits.then_some(number.cast_unsigned())
        }
        _ => {
            let number = value.parse::<u64>().ok()?;
            let fits = u64::from(64 - number.leading_zeros()) <= width;
            fits.then_some(number)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_must_fit_its_type() {
        use Scalar::{Bool, F16, F32, I8, I64, U8, U64};
        for (scalar, value, bits) in [
            (Bool, "true", Some(1)),
            (Bool, "2", None),
            (U8, "255", Some(255)),
            (U8, "256", None),
            (U8, "-1", None),
            (I8, "-128", Some(u64::MAX - 127)),
            (I8, "128", None),
            (I64, "-1", Some(u64::MAX)),
            (U64, "18446744073709551615", Some(u64::MAX)),
            (F32, "1", Some(0x3f80_0000)),
            (F16, "0x3c00", Some(0x3c00)),
            (F16, "1.0", None),
        ] {
            assert_eq!(bits_of(scalar, value), bits, "{value} as {scalar}");
        }
    }
}
