//! Zeroes workgroup memory in loops that all threads share.
//!
//! naga's own code has one thread store a whole variable. Mesa unrolls that store, and then takes
//! most of a minute to compile a shader with an array of a few thousand elements.

use naga::proc::IndexableLength;
use naga::valid::{ModuleInfo, TypeFlags};
use naga::{
    AddressSpace, Barrier, BinaryOperator, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, GlobalVariable, Handle, Literal, LocalVariable, Module, Scalar, ShaderStage,
    Span, Statement, Type, TypeInner,
};

/// A value of up to this many bytes is stored whole.
const SMALL: u32 = 64;
const THREAD: Binding = Binding::BuiltIn(BuiltIn::LocalInvocationIndex);

/// The module with zeroing at the start of each compute shader. `None` if naga's own is to be used:
/// there is nothing to zero, or a task or mesh shader has more than workgroup memory to zero.
pub(crate) fn in_parallel(module: &Module, info: &ModuleInfo) -> Option<Module> {
    let mut shared = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        if variable.space == AddressSpace::WorkGroup {
            shared.push(handle);
        }
    }
    let is_mesh =
        |entry: &naga::EntryPoint| matches!(entry.stage, ShaderStage::Task | ShaderStage::Mesh);
    if shared.is_empty() || module.entry_points.iter().any(is_mesh) {
        return None;
    }
    let mut zeroed = module.clone();
    let index_type = Type { name: None, inner: TypeInner::Scalar(Scalar::U32) };
    let index_type = zeroed.types.insert(index_type, Span::UNDEFINED);
    for (at, entry) in zeroed.entry_points.iter_mut().enumerate() {
        let usage = info.get_entry_point(at);
        let mut used = Vec::new();
        for &variable in &shared {
            if !usage[variable].is_empty() {
                used.push(variable);
            }
        }
        if used.is_empty() {
            continue;
        }
        let [x, y, z] = entry.workgroup_size;
        let threads = x.saturating_mul(y).saturating_mul(z);
        let mut writer =
            Writer { module, info, function: &mut entry.function, index_type, threads };
        let mut prologue = writer.prologue(&used)?;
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
    index_type: Handle<Type>,
    threads: u32,
}

/// A loop whose body is being written.
struct OpenLoop {
    body: Block,
    index: Value,
    /// The pointer to the variable that holds the index.
    counter: Value,
}

impl Writer<'_> {
    /// Zeroes `variables`, and waits for all threads.
    fn prologue(&mut self, variables: &[Handle<GlobalVariable>]) -> Option<Block> {
        let mut block = Block::new();
        let thread = self.thread(&mut block);
        for &variable in variables {
            let pointer = self.value(&mut block, Expression::GlobalVariable(variable));
            self.zero(
                &mut block,
                pointer,
                self.module.global_variables[variable].ty,
                Some(thread),
            )?;
        }
        block.push(Statement::ControlBarrier(Barrier::WORK_GROUP), Span::UNDEFINED);
        Some(block)
    }

    /// The thread's index in its workgroup. An entry point may take it only once.
    fn thread(&mut self, block: &mut Block) -> Value {
        let module = self.module;
        let count = u32::try_from(self.function.arguments.len()).unwrap_or(u32::MAX);
        for at in 0..count {
            let argument = &self.function.arguments[at as usize];
            if let TypeInner::Struct { members, .. } = &module.types[argument.ty].inner {
                for (index, member) in (0..).zip(members) {
                    if member.binding == Some(THREAD) {
                        let base = self.value(block, Expression::FunctionArgument(at));
                        return self.value(block, Expression::AccessIndex { base, index });
                    }
                }
            } else if argument.binding == Some(THREAD) {
                return self.value(block, Expression::FunctionArgument(at));
            }
        }
        let added = FunctionArgument { name: None, ty: self.index_type, binding: Some(THREAD) };
        self.function.arguments.push(added);
        self.value(block, Expression::FunctionArgument(count))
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
                let thread_here = if splits_here { thread } else { None };
                let thread_below = if splits_here { None } else { thread };
                let step = if thread_here.is_some() { self.threads } else { 1 };
                let mut open = self.start_loop(block, length, thread_here);
                let access = Expression::Access { base: pointer, index: open.index };
                let element = self.value(&mut open.body, access);
                self.zero(&mut open.body, element, base, thread_below)?;
                self.end_loop(block, open, step);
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

    /// Opens a loop from `start`, or from 0, up to `length`.
    fn start_loop(&mut self, block: &mut Block, length: u32, start: Option<Value>) -> OpenLoop {
        let variable = LocalVariable { name: None, ty: self.index_type, init: None };
        let variable = self.function.local_variables.append(variable, Span::UNDEFINED);
        let pointer = self.value(block, Expression::LocalVariable(variable));
        let value =
            start.unwrap_or_else(|| self.value(block, Expression::Literal(Literal::U32(0))));
        block.push(Statement::Store { pointer, value }, Span::UNDEFINED);

        let mut body = Block::new();
        let index = self.value(&mut body, Expression::Load { pointer });
        let is_done = self.binary(&mut body, BinaryOperator::GreaterEqual, index, length);
        body.push(when(is_done, Statement::Break), Span::UNDEFINED);
        OpenLoop { body, index, counter: pointer }
    }

    fn end_loop(&mut self, block: &mut Block, open: OpenLoop, step: u32) {
        let OpenLoop { mut body, index, counter } = open;
        let value = self.binary(&mut body, BinaryOperator::Add, index, step);
        body.push(Statement::Store { pointer: counter, value }, Span::UNDEFINED);
        let statement = Statement::Loop { body, continuing: Block::new(), break_if: None };
        block.push(statement, Span::UNDEFINED);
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
