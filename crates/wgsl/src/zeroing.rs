//! Zeroes workgroup memory in loops that all threads share.
//!
//! naga's own code has one thread store a whole variable. Mesa unrolls that store, and then takes
//! most of a minute to compile a shader with an array of a few thousand elements.

use naga::proc::IndexableLength;
use naga::valid::{ModuleInfo, TypeFlags};
use naga::{
    AddressSpace, Barrier, BinaryOperator, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, Handle, Literal, LocalVariable, Module, Scalar, ShaderStage, Span, Statement,
    Type, TypeInner,
};

/// A value of up to this many bytes is stored whole.
const SMALL: u32 = 64;
const THREAD: Binding = Binding::BuiltIn(BuiltIn::LocalInvocationIndex);

/// The module with zeroing at the start of each compute shader. `None` if naga's own is to be used:
/// there is nothing to zero, or a task or mesh shader has more than workgroup memory to zero.
pub(crate) fn in_parallel(module: &Module, info: &ModuleInfo) -> Option<Module> {
    let shared =
        module.global_variables.iter().filter(|(_, it)| it.space == AddressSpace::WorkGroup);
    let shared: Vec<_> = shared.map(|(handle, variable)| (handle, variable.ty)).collect();
    let is_mesh =
        |entry: &naga::EntryPoint| matches!(entry.stage, ShaderStage::Task | ShaderStage::Mesh);
    if shared.is_empty() || module.entry_points.iter().any(is_mesh) {
        return None;
    }
    let mut zeroed = module.clone();
    let index = zeroed
        .types
        .insert(Type { name: None, inner: TypeInner::Scalar(Scalar::U32) }, Span::UNDEFINED);
    for (at, entry) in zeroed.entry_points.iter_mut().enumerate() {
        let usage = info.get_entry_point(at);
        let mut used = shared.iter().filter(|(handle, _)| !usage[*handle].is_empty()).peekable();
        if used.peek().is_none() {
            continue;
        }
        let threads =
            entry.workgroup_size.iter().fold(1_u32, |all, size| all.saturating_mul(*size));
        let mut writer = Writer { module, info, function: &mut entry.function, index, threads };
        let mut prologue = Block::new();
        let thread = writer.thread(&mut prologue);
        for &(handle, ty) in used {
            let pointer = writer.value(&mut prologue, Expression::GlobalVariable(handle));
            writer.zero(&mut prologue, pointer, ty, Some(thread))?;
        }
        prologue.push(Statement::ControlBarrier(Barrier::WORK_GROUP), Span::UNDEFINED);
        prologue.append(&mut entry.function.body);
        entry.function.body = prologue;
    }
    Some(zeroed)
}

type Value = Handle<Expression>;

struct Writer<'a> {
    module: &'a Module,
    info: &'a ModuleInfo,
    function: &'a mut Function,
    /// `u32`.
    index: Handle<Type>,
    threads: u32,
}

impl Writer<'_> {
    /// The thread's index in its workgroup. An entry point may take it only once.
    fn thread(&mut self, block: &mut Block) -> Value {
        let place = (0..).zip(&self.function.arguments).find_map(|(at, argument)| {
            let TypeInner::Struct { members, .. } = &self.module.types[argument.ty].inner else {
                return (argument.binding == Some(THREAD)).then_some((at, None));
            };
            (0..)
                .zip(members)
                .find(|(_, it)| it.binding == Some(THREAD))
                .map(|(member, _)| (at, Some(member)))
        });
        let (at, member) = place.unwrap_or_else(|| {
            let arguments = &mut self.function.arguments;
            arguments.push(FunctionArgument { name: None, ty: self.index, binding: Some(THREAD) });
            (u32::try_from(arguments.len() - 1).unwrap_or(u32::MAX), None)
        });
        let base = self.value(block, Expression::FunctionArgument(at));
        member.map_or(base, |index| self.value(block, Expression::AccessIndex { base, index }))
    }

    /// Zeroes what `pointer` points at. With `thread`, all threads run this code and split the work.
    fn zero(
        &mut self,
        block: &mut Block,
        pointer: Value,
        ty: Handle<Type>,
        thread: Option<Value>,
    ) -> Option<()> {
        let module = self.module;
        let inner = &self.module.types[ty].inner;
        let is_small = |ty: Handle<Type>| module.types[ty].inner.size(module.to_ctx()) <= SMALL;
        let is_whole = is_small(ty) && self.info[ty].contains(TypeFlags::CONSTRUCTIBLE);
        match *inner {
            TypeInner::Array { base, size, .. } if !is_whole => {
                let IndexableLength::Known(length) = size.resolve(module.to_ctx()).ok()? else {
                    return None;
                };
                // A few large elements are better split one by one.
                let splits_here = length >= self.threads || is_small(base);
                let (here, below) = if splits_here { (thread, None) } else { (None, thread) };
                let (mut body, index, counter) = self.start_loop(block, length, here);
                let element = self.value(&mut body, Expression::Access { base: pointer, index });
                self.zero(&mut body, element, base, below)?;
                self.end_loop(
                    block,
                    body,
                    index,
                    counter,
                    if here.is_some() { self.threads } else { 1 },
                );
            }
            TypeInner::Struct { ref members, .. } if !is_whole => {
                for (index, member) in (0..).zip(members) {
                    let field = self.value(block, Expression::AccessIndex { base: pointer, index });
                    self.zero(block, field, member.ty, thread)?;
                }
            }
            TypeInner::Atomic(scalar) => {
                self.store(block, pointer, Expression::Literal(Literal::zero(scalar)?), thread);
            }
            _ => self.store(block, pointer, Expression::ZeroValue(ty), thread),
        }
        Some(())
    }

    /// With `thread`, only the first thread stores.
    fn store(
        &mut self,
        block: &mut Block,
        pointer: Value,
        value: Expression,
        thread: Option<Value>,
    ) {
        let mut statement = Statement::Store { pointer, value: self.value(block, value) };
        if let Some(thread) = thread {
            let condition = self.binary(block, BinaryOperator::Equal, thread, 0);
            statement = when(condition, statement);
        }
        block.push(statement, Span::UNDEFINED);
    }

    /// The body of a loop from `start` or 0 up to `length`, its index, and the variable that holds that.
    fn start_loop(
        &mut self,
        block: &mut Block,
        length: u32,
        start: Option<Value>,
    ) -> (Block, Value, Value) {
        let variable = LocalVariable { name: None, ty: self.index, init: None };
        let variable = self.function.local_variables.append(variable, Span::UNDEFINED);
        let pointer = self.value(block, Expression::LocalVariable(variable));
        let value =
            start.unwrap_or_else(|| self.value(block, Expression::Literal(Literal::U32(0))));
        block.push(Statement::Store { pointer, value }, Span::UNDEFINED);

        let mut body = Block::new();
        let index = self.value(&mut body, Expression::Load { pointer });
        let is_done = self.binary(&mut body, BinaryOperator::GreaterEqual, index, length);
        body.push(when(is_done, Statement::Break), Span::UNDEFINED);
        (body, index, pointer)
    }

    fn end_loop(
        &mut self,
        block: &mut Block,
        mut body: Block,
        index: Value,
        pointer: Value,
        step: u32,
    ) {
        let value = self.binary(&mut body, BinaryOperator::Add, index, step);
        body.push(Statement::Store { pointer, value }, Span::UNDEFINED);
        block.push(
            Statement::Loop { body, continuing: Block::new(), break_if: None },
            Span::UNDEFINED,
        );
    }

    fn binary(&mut self, block: &mut Block, op: BinaryOperator, left: Value, right: u32) -> Value {
        let right = self.value(block, Expression::Literal(Literal::U32(right)));
        self.value(block, Expression::Binary { op, left, right })
    }

    fn value(&mut self, block: &mut Block, expression: Expression) -> Value {
        let expressions = &mut self.function.expressions;
        let start = expressions.len();
        let needs_emit = !expression.needs_pre_emit();
        let handle = expressions.append(expression, Span::UNDEFINED);
        if needs_emit {
            block.push(Statement::Emit(expressions.range_from(start)), Span::UNDEFINED);
        }
        handle
    }
}

fn when(condition: Value, statement: Statement) -> Statement {
    Statement::If { condition, accept: Block::from_vec(vec![statement]), reject: Block::new() }
}
