//! Random structs, against the offsets that naga and glslang compile in. A shader writes a number of
//! its own to every scalar, and the host must find each in the field of that name.

use std::fmt::Write;

use fastrand::Rng;

use super::{consumer, run};
use crate::support::{INCLUDE, assert_has, seeds};

const STRUCTS: usize = 12;
/// The most scalars in a struct. All of a shader's numbers must be exact as `f16`.
const MAX_SCALARS: usize = 60;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Wgsl,
    /// With the name of the layout.
    Glsl(&'static str),
    Hlsl,
}

/// The way from a value to one of its scalars, in the shader and in Rust, and that scalar's type.
#[derive(Clone)]
struct Leaf {
    in_shader: String,
    in_rust: String,
    scalar: &'static str,
}

#[derive(Clone)]
struct Ty {
    name: String,
    /// `[2][3]`, which follows the member's name in GLSL and HLSL.
    dimensions: String,
    leaves: Vec<Leaf>,
}

impl Ty {
    fn within(&self, in_shader: &str, in_rust: &str) -> Vec<Leaf> {
        let longer = |it: &Leaf| Leaf {
            in_shader: format!("{in_shader}{}", it.in_shader),
            in_rust: format!("{in_rust}{}", it.in_rust),
            ..*it
        };
        self.leaves.iter().map(longer).collect()
    }

    fn repeated(&self, count: usize) -> Vec<Leaf> {
        (0..count).map(|at| format!("[{at}]")).flat_map(|it| self.within(&it, &it)).collect()
    }
}

struct Generator {
    rng: Rng,
    dialect: Dialect,
    is_row_major: bool,
    text: String,
    structs: Vec<Ty>,
}

impl Generator {
    fn numbers(&mut self) -> Ty {
        // Each scalar, with the prefix of its vectors in GLSL. The floats come first.
        let (all, floats): (&[_], _) = match self.dialect {
            Dialect::Wgsl => (&[("f32", ""), ("f16", ""), ("i32", ""), ("u32", "")], 2),
            Dialect::Hlsl => (&[("float", ""), ("int", ""), ("uint", "")], 1),
            Dialect::Glsl(_) => (
                &[
                    ("float", ""),
                    ("double", "d"),
                    ("float16_t", "f16"),
                    ("int", "i"),
                    ("uint16_t", "u16"),
                    ("uint64_t", "u64"),
                ],
                3,
            ),
        };
        let rank = self.rng.usize(..3);
        let columns = self.rng.usize(2..=4);
        let rows = self.rng.usize(2..=4);
        let (scalar, prefix) = all[self.rng.usize(..if rank == 2 { floats } else { all.len() })];
        let leaf = |in_shader: String, in_rust: String| Leaf { in_shader, in_rust, scalar };
        let (shape, kind, leaves) = match rank {
            0 => (String::new(), "", vec![leaf(String::new(), String::new())]),
            1 => (
                rows.to_string(),
                "vec",
                (0..rows).map(|at| leaf(format!("[{at}]"), format!("[{at}]"))).collect(),
            ),
            _ => {
                let cell = |at: usize| {
                    let column = at / rows;
                    let row = at % rows;
                    let stored = if self.is_row_major { (row, column) } else { (column, row) };
                    leaf(format!("[{column}][{row}]"), format!("[{}][{}]", stored.0, stored.1))
                };
                (format!("{columns}x{rows}"), "mat", (0..columns * rows).map(cell).collect())
            }
        };
        let name = match self.dialect {
            _ if rank == 0 => scalar.to_owned(),
            Dialect::Wgsl => format!("{kind}{shape}<{scalar}>"),
            Dialect::Glsl(_) => format!("{prefix}{kind}{shape}"),
            Dialect::Hlsl => format!("{scalar}{shape}"),
        };
        Ty { name, dimensions: String::new(), leaves }
    }

    fn ty(&mut self) -> Ty {
        let mut ty = match self.rng.choice(&self.structs) {
            Some(earlier) if self.rng.u8(..3) == 0 => earlier.clone(),
            _ => self.numbers(),
        };
        while self.rng.u8(..3) == 0 {
            let length = self.rng.usize(1..=3);
            ty.leaves = ty.repeated(length);
            match self.dialect {
                Dialect::Wgsl => ty.name = format!("array<{}, {length}>", ty.name),
                _ => ty.dimensions = format!("[{length}]{}", ty.dimensions),
            }
        }
        ty
    }

    fn member(&mut self, name: &str, Ty { name: ty, dimensions, leaves }: &Ty) -> String {
        if self.dialect != Dialect::Wgsl {
            return format!("{ty} {name}{dimensions}; ");
        }
        let attribute = match self.rng.u8(..8) {
            0 => "@align(32) ",
            1 if leaves.len() <= 4 && !ty.contains('S') && !ty.contains("array") => "@size(20) ",
            _ => "",
        };
        format!("{attribute}{name}: {ty}, ")
    }

    fn add_struct(&mut self) {
        let name = format!("S{}", self.structs.len());
        let mut body = String::new();
        let mut leaves = Vec::new();
        let mut count = 0;
        let wanted = self.rng.usize(1..=5);
        while count < wanted {
            let ty = self.ty();
            let field = format!(".m{count}");
            if leaves.len() + ty.leaves.len() <= MAX_SCALARS {
                body += &self.member(&field[1..], &ty);
                leaves.extend(ty.within(&field, &field));
            }
            count += usize::from(!leaves.is_empty());
        }
        writeln!(self.text, "struct {name} {{ {body}}};").unwrap();
        self.structs.push(Ty { name, dimensions: String::new(), leaves });
    }

    /// The shader, and the scalars of `root` and of `tail`, its runtime-sized array, in the order
    /// of their numbers.
    fn shader(mut self) -> (String, Vec<Leaf>) {
        (0..STRUCTS).for_each(|_| self.add_struct());
        let mut body = String::new();
        let mut leaves = Vec::new();
        let root = if self.dialect == Dialect::Hlsl { "root[0]" } else { "root" };
        for (at, ty) in self.structs.clone().iter().enumerate() {
            body += &self.member(&format!("s{at}"), ty);
            leaves.extend(ty.within(&format!("{root}.s{at}"), &format!("root.s{at}")));
        }
        let last = self.structs.last().unwrap();
        if self.dialect != Dialect::Hlsl {
            leaves.extend(
                Ty { leaves: last.repeated(2), ..last.clone() }.within("root.tail", "tail"),
            );
        }
        let stores = (1..)
            .zip(&leaves)
            .map(|(number, it)| format!("{} = {}({number});\n", it.in_shader, it.scalar));
        let structs = &self.text;
        let last = &last.name;
        let stores = stores.collect::<Vec<_>>().concat();
        let text = match self.dialect {
            Dialect::Wgsl => format!(
                "enable f16;\n{structs}struct Root {{ {body}tail: array<{last}> }}\n\
                 @group(0) @binding(0) var<storage, read_write> root: Root;\n\
                 @compute @workgroup_size(1) fn main() {{\n{stores}}}"
            ),
            Dialect::Glsl(layout) => format!(
                "#version 450\n#extension GL_EXT_shader_explicit_arithmetic_types : require\n\
                 #extension GL_EXT_scalar_block_layout : require\n{structs}\
                 layout(binding = 0, {layout}, {}) buffer Root {{ {body}{last} tail[]; }} root;\nvoid main() {{\n{stores}}}",
                if self.is_row_major { "row_major" } else { "column_major" }
            ),
            Dialect::Hlsl => format!(
                "{structs}struct Root {{ {body}}};\nRWStructuredBuffer<Root> root : register(u0);\n\
                 [numthreads(1, 1, 1)] void main() {{\n{stores}}}"
            ),
        };
        (text, leaves)
    }
}

/// Random structs, as GLSL with this block layout or else as HLSL, each with its name.
pub(super) fn structs(seed: u64, layout: Option<&'static str>) -> (String, Vec<String>) {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        dialect: layout.map_or(Dialect::Hlsl, Dialect::Glsl),
        is_row_major: false,
        text: String::new(),
        structs: Vec::new(),
    };
    for _ in 0..STRUCTS {
        generator.add_struct();
    }
    (generator.text, generator.structs.into_iter().map(|ty| ty.name).collect())
}

const PRELUDE: &str = "
mod vulkan;
use kernels::shader::Bytes;
trait Number { fn number(&self) -> f64; }
macro_rules! numbers { ($($ty:ty),*) => { $(impl Number for $ty { fn number(&self) -> f64 { *self as f64 } })* } }
numbers!(f32, f64, i32, u16, u32, u64);
impl Number for kernels::types::F16 {
    fn number(&self) -> f64 { f64::from(1024 + self.0 % 1024) * 2_f64.powi(i32::from(self.0 >> 10) - 25) }
}
fn check(module: &str, numbers: &[f64]) {
    let wrong = (1..).zip(numbers).find(|(expected, found)| f64::from(*expected) != **found);
    assert_eq!(wrong, None, \"{module}\");
    println!(\"{module}: {} scalars agree\", numbers.len());
}
";

#[test]
#[ignore = "slow: scripts/slow"]
fn random_wgsl_and_glsl_structs_have_the_offsets_that_run_on_lavapipe() {
    use Dialect::{Glsl, Hlsl, Wgsl};
    let project = consumer();
    project.write(
        "kernelsmith.toml",
        "bindings = true\n[vulkan]\nvalidator_flags = ['--scalar-block-layout']",
    );
    for seed in seeds() {
        let mut main = String::new();
        let mut lines = Vec::new();
        for (at, dialect) in
            (0..).zip([Wgsl, Wgsl, Glsl("std140"), Glsl("std430"), Glsl("scalar"), Hlsl])
        {
            // HLSL's default is to store what it indexes first in the last place.
            let is_row_major = dialect == Hlsl || dialect != Wgsl && (seed + at) % 2 == 0;
            let rng = Rng::with_seed(8 * seed + at);
            let (text, leaves) =
                Generator { rng, dialect, is_row_major, text: String::new(), structs: Vec::new() }
                    .shader();
            let (backend, extension, size, tail, again) = match dialect {
                Hlsl => ("vulkan", "hlsl", "SIZE", "()", "root.to_bytes()"),
                Wgsl => (
                    "wgsl",
                    "wgsl",
                    "size_with(2)",
                    "Root::elements(&bytes)",
                    "root.to_bytes_with(&tail)",
                ),
                Glsl(_) => (
                    "vulkan",
                    "comp",
                    "size_with(2)",
                    "Root::elements(&bytes)",
                    "root.to_bytes_with(&tail)",
                ),
            };
            project.write(&format!("kernels/k{at}.{extension}"), text);
            // The scalar layout can put a member in the padding of a struct, and Rust cannot.
            let refusal = format!("k{at}.comp: no binding for `root`");
            if matches!(dialect, Glsl("scalar"))
                && let Some(notice) =
                    project.passes().notices.iter().find(|it| it.contains(&refusal))
            {
                assert!(seed > 0 && notice.contains("overlaps"), "seed {seed}: {notice}");
                println!("seed {seed}: {notice}");
                continue;
            }
            let reads: Vec<_> =
                leaves.iter().map(|it| format!("{{ {} }}.number()", it.in_rust)).collect();
            writeln!(
                main,
                "{{ use kernels::{backend}::k{at}::{{layout, Root, SPIRV_WORDS}};
                let least = layout::SET_0.descriptors[0].min_size.unwrap() as usize;
                let mut bytes = device.run(&vulkan::Dispatch::new(SPIRV_WORDS, layout::MAIN, 1), &[&vec![0; least.max(Root::{size})]]);
                bytes.truncate(Root::{size});
                let root = Root::from_bytes(&bytes);
                let tail = {tail};
                check(\"k{at}\", &[{}]);
                assert_eq!({again}[..], bytes[..]); }}",
                reads.join(", ")
            )
            .unwrap();
            lines.push(format!("k{at}: {} scalars agree", leaves.len()));
        }
        let start = "fn main() { let device = vulkan::Vulkan::open();";
        project.write(
            "src/main.rs",
            format!("#![allow(unused)]\n{INCLUDE}{PRELUDE}{start}\n{main}}}"),
        );
        assert_has(run(&project).stdout, &lines.iter().map(String::as_str).collect::<Vec<_>>());
        println!("seed {seed}: {}", lines.join(", "));
    }
}
