//! Writes the programs in each language.

use super::syntax::{Expression, INPUTS, Program, Statement, THREADS};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Language {
    Cuda,
    Hip,
    OpenCl,
    Glsl,
    Wgsl,
}

impl Language {
    pub(super) fn may_leave_early(self) -> bool {
        matches!(self, Self::Cuda | Self::Hip)
    }

    /// The names and texts of the files. The kernels are `k0`, `k1` and so on.
    pub(super) fn files(self, programs: &[Program]) -> Vec<(String, String)> {
        let texts = programs.iter().enumerate().map(|(nth, program)| self.program(nth, program));
        let (name, prelude) = match self {
            Self::Cuda => ("random.cu", "typedef unsigned uint;"),
            Self::Hip => ("random.hip", "#include <hip/hip_runtime.h>"),
            Self::OpenCl => ("random.cl", ""),
            Self::Wgsl => (
                "random.wgsl",
                "@group(0) @binding(0) var<storage, read> inputs: array<u32>;
                 @group(0) @binding(1) var<storage, read_write> outputs: array<atomic<u32>>;",
            ),
            Self::Glsl => {
                let prelude = format!(
                    "#version 450\nlayout(local_size_x = {THREADS}) in;
                     layout(binding = 0) readonly buffer Inputs {{ uint inputs[]; }};
                     layout(binding = 1) buffer Outputs {{ uint outputs[]; }};"
                );
                return texts
                    .enumerate()
                    .map(|(nth, text)| (format!("k{nth}.comp"), format!("{prelude}\n{text}")))
                    .collect();
            }
        };
        vec![(name.to_owned(), format!("{prelude}\n{}", texts.collect::<String>()))]
    }

    fn program(self, nth: usize, program: &Program) -> String {
        let buffers = match self {
            Self::Cuda | Self::Hip => "const uint* inputs, uint* outputs",
            _ => "global const uint* inputs, global uint* outputs",
        };
        // Every other helper is a real call.
        let attribute = if nth % 4 < 2 { "__attribute__((noinline))" } else { "" };
        let (helper, kernel, thread) = match self {
            Self::Cuda | Self::Hip => (
                format!("{attribute} __device__ uint h{nth}(uint a, uint t, {buffers})"),
                format!("extern \"C\" __global__ void k{nth}({buffers})"),
                "threadIdx.x",
            ),
            Self::OpenCl => (
                format!("{attribute} uint h{nth}(uint a, uint t, {buffers})"),
                format!("kernel void k{nth}({buffers})"),
                "get_local_id(0)",
            ),
            Self::Glsl => (
                format!("uint h{nth}(uint a, uint t)"),
                "void main()".to_owned(),
                "gl_LocalInvocationID.x",
            ),
            Self::Wgsl => (
                format!("fn h{nth}(a: u32, t: u32) -> u32"),
                format!(
                    "@compute @workgroup_size({THREADS}) fn k{nth}(@builtin(local_invocation_id) id: vec3u)"
                ),
                "id.x",
            ),
        };
        let printer = Printer { language: self, nth };
        let variable = printer.declaration();
        let variables = format!(
            "{variable} v0 = a; {variable} v1 = inputs[1]; {variable} v2 = t; {variable} v3 = inputs[2];"
        );
        format!(
            "{helper} {{\n{variables}\n{}return v0;\n}}\n{kernel} {{\n{variable} a = inputs[0]; {variable} t = {thread};\n{variables}\n{}}}\n",
            printer.block(&program.helper, 0),
            printer.block(&program.kernel, 0),
        )
    }
}

struct Printer {
    language: Language,
    nth: usize,
}

impl Printer {
    fn declaration(&self) -> &'static str {
        if self.language == Language::Wgsl { "var" } else { "uint" }
    }

    fn block(&self, block: &[Statement], loops: usize) -> String {
        block.iter().map(|statement| self.statement(statement, loops) + "\n").collect()
    }

    fn statement(&self, statement: &Statement, loops: usize) -> String {
        use Language::{Cuda, Glsl, Hip, OpenCl, Wgsl};
        match statement {
            Statement::Assign(variable, value) => format!("v{variable} = {};", expression(value)),
            Statement::Call(variable, argument) => {
                let buffers =
                    if matches!(self.language, Glsl | Wgsl) { "" } else { ", inputs, outputs" };
                format!("v{variable} = h{}({}, t{buffers});", self.nth, expression(argument))
            }
            Statement::Effect(number, value) => {
                let add = match self.language {
                    Cuda | Hip | Wgsl => "atomicAdd(&",
                    OpenCl => "atomic_add(&",
                    Glsl => "atomicAdd(",
                };
                format!("{add}outputs[{number}], {} | 1u);", expression(value))
            }
            Statement::Barrier(_) => match self.language {
                Cuda | Hip => "__syncthreads();",
                OpenCl => "barrier(CLK_GLOBAL_MEM_FENCE);",
                Glsl => "barrier();",
                Wgsl => "workgroupBarrier();",
            }
            .to_owned(),
            Statement::If(condition, then, otherwise) => format!(
                "if (({} & 1u) == 1u) {{\n{}}} else {{\n{}}}",
                expression(condition),
                self.block(then, loops),
                self.block(otherwise, loops)
            ),
            Statement::For(rounds, body) => format!(
                "{{ {0} n{loops} = {1} & 3u;\nfor ({0} i{loops} = 0u; i{loops} < n{loops}; i{loops}++) {{\n{2}}} }}",
                self.declaration(),
                expression(rounds),
                self.block(body, loops + 1)
            ),
            Statement::Break => "break;".to_owned(),
            Statement::Continue => "continue;".to_owned(),
            Statement::Return => "return;".to_owned(),
        }
    }
}

fn expression(value: &Expression) -> String {
    match value {
        Expression::Constant(constant) => format!("{constant}u"),
        Expression::Variable(variable) => format!("v{variable}"),
        Expression::Counter(depth) => format!("i{depth}"),
        Expression::Argument => "a".to_owned(),
        Expression::Thread => "t".to_owned(),
        Expression::Input(index) => format!("inputs[{} % {INPUTS}u]", expression(index)),
        Expression::Binary(operator, a, b) => {
            format!("({} {operator} {})", expression(a), expression(b))
        }
    }
}
