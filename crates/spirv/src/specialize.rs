//! Sets the defaults of a module's specialisation constants.

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Scalar, SortedMap, SortedSet};
use spirv::{Decoration, Op};

use crate::module::Module;
use crate::values::Values;
use crate::words::{Id, Instruction, Words};

/// The module as a driver sees it after specialisation. `values` are by name or by id, and those
/// that are for no constant of this module are passed over.
pub fn specialized(bytes: &[u8], values: &SortedMap<String, String>) -> Result<Vec<u8>, Malformed> {
    let words = Words::new(bytes)?;
    let module = Module::index(&words)?;
    let mut by_id = SortedMap::new();
    for (id, constant) in constants(&module) {
        let name = module.name(constant.id);
        let is_named = |key: &String| name.as_ref() == Some(key) || key.parse() == Ok(id);
        for (key, value) in values.iter().filter(|(key, _)| is_named(key)) {
            let scalar = Values::scalar(&module.get(constant.ty));
            let bits = scalar.and_then(|scalar| bits_of(scalar, value)).ok_or_else(|| {
                let ty = scalar.map_or("unknown", Scalar::as_str);
                Malformed(format!("the constant `{key}`, of type {ty}, cannot be `{value}`"))
            })?;
            if by_id.insert(id, bits).is_some_and(|other| other != bits) {
                return Err(Malformed(format!(
                    "the constant {id} has two values, by name and by id"
                )));
            }
        }
    }
    let changed = constants(&module).filter_map(|(id, it)| Some((it.id, *by_id.get(&id)?)));
    Ok(with_defaults(&words, &changed.collect()))
}

/// glslang makes `local_size_x_id = 0` a second constant 0, whose default is 1 whatever the source
/// declares for that id. This gives it the declared default. `None` if there is no such constant.
pub fn with_workgroup_defaults(bytes: &[u8]) -> Result<Option<Vec<u8>>, Malformed> {
    let words = Words::new(bytes)?;
    let module = Module::index(&words)?;
    let sizes = module.all(Op::SpecConstantComposite).map(|it| it.operands);
    let sizes = sizes.chain(module.all(Op::ExecutionModeId).map(|it| it.operands_from(2)));
    let axes: SortedSet<_> = sizes.flatten().collect();
    let (implicit, declared): (Vec<_>, Vec<_>) = constants(&module)
        .filter(|(_, it)| it.is(Op::SpecConstant) && it.operands.len() == 1)
        .partition(|(_, it)| {
            it.operands == [1] && axes.contains(&it.id) && module.name(it.id).is_none()
        });
    let declared: SortedMap<_, _> = declared.iter().map(|(id, it)| (id, it.operand(0))).collect();
    // No workgroup is 0 wide.
    let default_of = |id| declared.get(id).copied().filter(|size| *size > 1).map(u64::from);
    let changed: SortedMap<_, _> =
        implicit.iter().filter_map(|(id, it)| Some((it.id, default_of(id)?))).collect();
    Ok((!changed.is_empty()).then(|| with_defaults(&words, &changed)))
}

/// Each specialisation constant, after its `SpecId`.
fn constants<'m>(module: &'m Module<'_>) -> impl Iterator<Item = (u32, &'m Instruction<'m>)> {
    let globals = module.globals().iter();
    globals.filter_map(|it| Some((module.decoration(it.id, Decoration::SpecId)?, it)))
}

fn with_defaults(words: &Words, defaults: &SortedMap<Id, u64>) -> Vec<u8> {
    words.edited(|instruction| {
        let [first, _, id, value @ ..] = instruction else { return };
        let Some(bits) = defaults.get(id) else { return };
        match Op::from_u32(*first & 0xffff) {
            Some(Op::SpecConstantTrue | Op::SpecConstantFalse) => {
                let op = if *bits == 0 { Op::SpecConstantFalse } else { Op::SpecConstantTrue };
                *first = *first & !0xffff | op as u32;
            }
            Some(Op::SpecConstant) => {
                for (word, half) in value.iter_mut().zip(bits.to_le_bytes().as_chunks().0) {
                    *word = u32::from_le_bytes(*half);
                }
            }
            _ => {}
        }
    })
}

/// `value` as SPIR-V has it, with a negative integer sign-extended. A 16-bit float is given as bits.
fn bits_of(scalar: Scalar, value: &str) -> Option<u64> {
    match scalar {
        Scalar::Bool => ["0", "1", "false", "true"]
            .iter()
            .zip([0, 1, 0, 1])
            .find(|it| *it.0 == value)
            .map(|it| it.1),
        Scalar::F32 => value.parse::<f32>().ok().map(|it| it.to_bits().into()),
        Scalar::F64 => value.parse::<f64>().ok().map(f64::to_bits),
        Scalar::F16 | Scalar::Bf16 => {
            u16::from_str_radix(value.strip_prefix("0x")?, 16).ok().map(u64::from)
        }
        _ if scalar.is_signed() => {
            let number = value.parse::<i64>().ok()?;
            let spare = 64_u64.checked_sub(8 * scalar.size())?;
            (number << spare >> spare == number).then_some(number.cast_unsigned())
        }
        _ => value
            .parse()
            .ok()
            .filter(|it: &u64| u64::from(64 - it.leading_zeros()) <= 8 * scalar.size()),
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
