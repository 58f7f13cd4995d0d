//! naga gives the exponent of `frexp` the width of its argument. In SPIR-V it has 32 bits.

use std::collections::HashMap;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::SortedMap;
use kernelsmith_spirv::words::{Id, Words};
use spirv::{GlslStd450Op, Op};

const FREXP: u32 = GlslStd450Op::FrexpStruct as u32;

/// The types of a `frexp`'s result.
#[derive(Clone, Copy)]
struct ResultType {
    id: Id,
    fraction: Id,
    exponent: Id,
}

/// The module's types, by id.
struct Types(SortedMap<Id, (Op, Vec<u32>)>);

/// Each `frexp` of another width gives a result of the right type, which is converted to naga's.
pub(super) fn of_32_bits(module: &Words) -> Result<Words, Malformed> {
    let mut results = Vec::new();
    for instruction in module.instructions() {
        let instruction = instruction?;
        if let (Some(Op::ExtInst), &[ty, _, _, FREXP, _]) =
            (instruction.op(), instruction.operands())
        {
            results.push(ty);
        }
    }

    let mut output = module.header_only();
    let mut types = Types(SortedMap::new());
    // By naga's type of the result: that type, and the right one.
    let mut corrections = HashMap::<Id, (ResultType, ResultType)>::new();
    for instruction in module.instructions() {
        let instruction = instruction?;
        match (instruction.op(), instruction.operands()) {
            (Some(op @ (Op::TypeInt | Op::TypeVector | Op::TypeStruct)), &[id, ref rest @ ..]) => {
                types.0.insert(id, (op, rest.to_vec()));
            }
            // All types come before the first function.
            (Some(Op::Function), _) => {
                for id in results.drain(..) {
                    let Some((_, members)) = types.0.get(&id) else { continue };
                    let &[fraction, exponent] = members.as_slice() else { continue };
                    let wrong = ResultType { id, fraction, exponent };
                    if let Some(right) = types.corrected(wrong, &mut output)? {
                        corrections.insert(id, (wrong, right));
                    }
                }
            }
            (Some(Op::ExtInst), &[ty, id, set, FREXP, value]) if corrections.contains_key(&ty) => {
                let (wrong, right) = corrections[&ty];
                let result = output.new_id()?;
                let fraction = output.new_id()?;
                let exponent = output.new_id()?;
                let converted = output.new_id()?;
                output.push(Op::ExtInst, &[right.id, result, set, FREXP, value])?;
                output.push(Op::CompositeExtract, &[right.fraction, fraction, result, 0])?;
                output.push(Op::CompositeExtract, &[right.exponent, exponent, result, 1])?;
                output.push(Op::SConvert, &[wrong.exponent, converted, exponent])?;
                output.push(Op::CompositeConstruct, &[ty, id, fraction, converted])?;
                continue;
            }
            _ => {}
        }
        output.copy(instruction);
    }
    Ok(output)
}

impl Types {
    /// `None` if `result` is right as it is.
    fn corrected(
        &mut self,
        result: ResultType,
        output: &mut Words,
    ) -> Result<Option<ResultType>, Malformed> {
        let mut exponent = self.find_or_declare(Op::TypeInt, &[32, 1], output)?;
        if let Some((Op::TypeVector, operands)) = self.0.get(&result.exponent) {
            let length = operands[1];
            exponent = self.find_or_declare(Op::TypeVector, &[exponent, length], output)?;
        }
        if exponent == result.exponent {
            return Ok(None);
        }
        let id = output.new_id()?;
        output.push(Op::TypeStruct, &[id, result.fraction, exponent])?;
        Ok(Some(ResultType { id, exponent, ..result }))
    }

    /// SPIR-V forbids a second declaration of a scalar or vector type.
    fn find_or_declare(
        &mut self,
        op: Op,
        operands: &[u32],
        output: &mut Words,
    ) -> Result<Id, Malformed> {
        for (&id, (known_op, known_operands)) in &self.0 {
            if *known_op == op && known_operands == operands {
                return Ok(id);
            }
        }
        let id = output.new_id()?;
        output.push(op, &[&[id], operands].concat())?;
        self.0.insert(id, (op, operands.to_vec()));
        Ok(id)
    }
}
