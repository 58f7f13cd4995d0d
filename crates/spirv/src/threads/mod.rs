//! Lowers an entry point to the code that [`kernelsmith_threads`] analyses. A statement's origin is the
//! index of its instruction.
//!
//! A composite is lowered to its scalars, so that `id.y` stays the same for a workgroup where `id.x`
//! differs. Inputs and `Private` variables are memory of the entry point, which every function is given.

mod builtins;
mod control;
mod memory;
mod operations;
mod scalars;

use std::collections::HashMap;

use kernelsmith_model::Kernel;
use kernelsmith_threads::code::{self, Function, Label, Operand, Program, Variable};
use kernelsmith_threads::{Launch, Platform};
use spirv::{Op, StorageClass};

use crate::imports;
use crate::instruction::Instruction;
use crate::module::Module;
use crate::reach::Reachable;
use crate::reader::ModuleReader;
use crate::values::Values;
use crate::words::Id;

impl ModuleReader<'_> {
    pub(crate) fn add_barriers(
        &self,
        kernel: &mut Kernel,
        entry: &Instruction<'_>,
        reach: &Reachable<'_>,
    ) {
        let module = self.module;
        if !reach
            .code
            .iter()
            .any(|&at| control::synchronises(&self.values, &module.instructions[at]))
        {
            kernel.divergent_barriers = Some(0);
            return;
        }
        // A subgroup may have any size, so nothing is known to be the same for one.
        let mut launch = Launch::of(&Kernel::default(), Platform::Khronos, 1);
        let is_webgpu = self.conventions.is_webgpu;
        for (size, axis) in launch.shape.iter_mut().zip(self.workgroup_sizes.axes(entry)) {
            if !is_webgpu && !axis.is_specializable(module) {
                *size = axis.size(&self.values);
            }
        }

        let mut own_memory = Vec::new();
        for variable in &reach.variables {
            if variable.operand(0) == StorageClass::Private as u32
                || builtins::is_input(module, variable)
            {
                own_memory.push(variable);
            }
        }
        let imports = imports::all(module);
        let mut program = Program::default();
        for &function in &reach.functions {
            let lowerer = Lowerer {
                module,
                values: &self.values,
                is_webgpu,
                functions: &reach.functions,
                imports: &imports,
                own_memory: &own_memory,
                code: Function::default(),
                variables: HashMap::new(),
                labels: HashMap::new(),
                phis: control::Phis::default(),
            };
            program.functions.push(lowerer.function(function));
        }
        let locate = |at| match self.conventions.library_folder {
            Some(folder) => module.location_outside(at, folder),
            None => module.location(at),
        };
        kernelsmith_threads::find_barriers(kernel, &program, &launch, &locate);
    }
}

/// Lowers one function.
struct Lowerer<'a> {
    module: &'a Module<'a>,
    values: &'a Values<'a>,
    is_webgpu: bool,
    /// In the order of the program.
    functions: &'a [Id],
    imports: &'a [(Id, String)],
    own_memory: &'a [&'a Instruction<'a>],
    code: Function,
    /// By id, a variable for each of its scalars.
    variables: HashMap<Id, Vec<Variable>>,
    labels: HashMap<Id, Label>,
    phis: control::Phis,
}

impl Lowerer<'_> {
    fn function(mut self, function: Id) -> Function {
        let module = self.module;
        let is_entry = function == self.functions[0];
        for variable in self.own_memory {
            if is_entry {
                self.declare(variable);
            } else {
                self.receive(variable.id);
            }
        }
        for parameter in module.parameters(function) {
            self.receive(parameter.id);
        }
        self.code.results = self.variables_of(function);
        self.phis = control::Phis::of(module.body(function));
        for at in module.function(function) {
            self.code.origin = at;
            self.add(at, &module.instructions[at]);
        }
        self.code
    }

    fn receive(&mut self, id: Id) {
        let mut variables = self.variables_of(id);
        self.code.parameters.append(&mut variables);
    }

    fn add(&mut self, at: usize, instruction: &Instruction<'_>) {
        match instruction.op {
            Some(Op::Function | Op::FunctionParameter) => {}
            _ if self.add_control(instruction) || self.add_memory(at, instruction) => {}
            _ if instruction.id == 0 => {}
            _ => self.add_operation(instruction),
        }
    }

    fn variables_of(&mut self, id: Id) -> Vec<Variable> {
        if let Some(known) = self.variables.get(&id) {
            return known.clone();
        }
        let variables = self.new_variables(self.module.get(id).ty);
        self.variables.insert(id, variables.clone());
        variables
    }

    fn new_variables(&mut self, ty: Id) -> Vec<Variable> {
        let mut variables = Vec::new();
        for _ in self.scalars(ty) {
            variables.push(self.code.variable());
        }
        variables
    }

    /// The scalars of a value. One that is not followed scalar by scalar gives one operand.
    fn read(&mut self, id: Id) -> Vec<Operand> {
        let mut operands = Vec::new();
        if self.module.is_global(id) && !self.variables.contains_key(&id) {
            let constant = self.module.get(id);
            let count = self.scalars(constant.ty).len();
            if constant.is(Op::ConstantComposite) && constant.operands.len() == count {
                for &part in constant.operands {
                    operands.push(self.constant(part));
                }
            } else {
                operands.resize(count, self.constant(id));
            }
        } else {
            for variable in self.variables_of(id) {
                operands.push(Operand::Variable(variable));
            }
        }
        operands
    }

    /// The host can give a specialisation constant any value.
    fn constant(&mut self, id: Id) -> Operand {
        let value = match self.module.get(id).op {
            Some(Op::Constant) => self.values.signed(id),
            Some(Op::ConstantTrue) => Some(-1),
            Some(Op::ConstantFalse | Op::ConstantNull) => Some(0),
            _ => None,
        };
        match value {
            Some(value) => Operand::Constant(value),
            None => self.code.compute(code::Op::Uniform, 64, &[]),
        }
    }

    /// A value as one operand.
    fn read_whole(&mut self, id: Id) -> Operand {
        let scalars = self.read(id);
        self.mixed(&scalars)
    }

    fn mixed(&mut self, operands: &[Operand]) -> Operand {
        match *operands {
            [only] => only,
            _ => self.code.compute(code::Op::Mix, 64, operands),
        }
    }

    /// Copies scalar by scalar, or else gives each of `variables` a mix of all `operands`.
    fn copy(&mut self, variables: &[Variable], operands: &[Operand]) {
        let mixed = (variables.len() != operands.len())
            .then(|| self.code.compute(code::Op::Mix, 64, operands));
        for (index, &variable) in variables.iter().enumerate() {
            self.code.copy(variable, mixed.unwrap_or_else(|| operands[index]));
        }
    }

    fn set(&mut self, result: Id, operands: &[Operand]) {
        let variables = self.variables_of(result);
        self.copy(&variables, operands);
    }

    /// Gives all scalars of `result` the value of an operation that has no operands.
    fn set_all(&mut self, result: Id, op: code::Op) {
        for variable in self.variables_of(result) {
            self.code.assign(variable, op, 64, &[]);
        }
    }
}
