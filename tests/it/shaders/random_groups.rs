//! Random sets of shaders that declare groups alike, and use random parts of them. Each group is made
//! once, through the first module's type, and must give every pipeline on lavapipe the right values.

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;

use super::{consumer, run};
use crate::support::{INCLUDE, assert_has, seeds};

const MODULES: usize = 8;
const GROUPS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Uniform,
    /// Its offset is 256.
    DynamicUniform,
    Storage,
    /// A vertex shader cannot use it.
    Writable,
    /// Some entry points sample it, and others load it. Its sampler has the next binding.
    Texture,
}

struct Member {
    group: usize,
    binding: usize,
    kind: Kind,
}

impl Member {
    fn name(&self) -> String {
        let prefix = if self.kind == Kind::DynamicUniform { "dynamic" } else { "fixed" };
        format!("{prefix}_{}_{}", self.group, self.binding)
    }

    fn value(&self) -> usize {
        1 + 4 * self.group + self.binding / 2
    }

    fn declaration(&self) -> String {
        let name = self.name();
        let Self { group, binding, .. } = self;
        let variable = match self.kind {
            Kind::Uniform | Kind::DynamicUniform => format!("var<uniform> {name}: u32;"),
            Kind::Storage => format!("var<storage> {name}: u32;"),
            Kind::Writable => format!("var<storage, read_write> {name}: u32;"),
            Kind::Texture => format!(
                "var {name}: texture_2d<f32>; @group({group}) @binding({}) var {name}_sampler: sampler;",
                binding + 1
            ),
        };
        format!("@group({group}) @binding({binding}) {variable}\n")
    }

    /// An expression for the value, and the variables in it.
    fn read(&self, rng: &mut Rng) -> (String, Vec<String>) {
        let name = self.name();
        match self.kind {
            Kind::Texture if rng.bool() => (
                format!(
                    "u32(round(255 * textureSampleLevel({name}, {name}_sampler, vec2f(), 0).r))"
                ),
                vec![format!("{name}_sampler"), name],
            ),
            Kind::Texture => {
                (format!("u32(round(255 * textureLoad({name}, vec2i(), 0).r))"), vec![name])
            }
            _ => (name.clone(), vec![name]),
        }
    }

    /// Each variable, with the Rust for its resource.
    fn resources(&self) -> Vec<(String, String)> {
        let name = self.name();
        let value = self.value();
        let buffer = |at| format!("holding(gpu, {value}, {at}).as_entire_buffer_binding()");
        match self.kind {
            Kind::Texture => vec![
                (
                    format!("{name}_sampler"),
                    "&device.create_sampler(&Default::default())".to_owned(),
                ),
                (name, format!("&gpu.texture(1, &[[{value}; 4]])")),
            ],
            Kind::DynamicUniform => vec![(name, buffer(64))],
            _ => vec![(name, buffer(0))],
        }
    }
}

/// What an entry point adds up.
#[derive(Default)]
struct Sum {
    text: String,
    value: usize,
    variables: BTreeSet<String>,
}

struct Generator {
    rng: Rng,
    members: Vec<Member>,
}

impl Generator {
    fn new(seed: u64) -> Self {
        use Kind::{DynamicUniform, Storage, Texture, Uniform, Writable};
        let mut rng = Rng::with_seed(seed);
        let mut members = Vec::new();
        for group in 0..GROUPS {
            let mut kinds = vec![Uniform, DynamicUniform, Storage, Writable, Texture];
            rng.shuffle(&mut kinds);
            for (at, &kind) in kinds[..rng.usize(2..=4)].iter().enumerate() {
                members.push(Member { group, binding: 2 * at, kind });
            }
        }
        Self { rng, members }
    }

    fn sum(&mut self, is_vertex: bool) -> Sum {
        let mut sum = Sum { text: "0u".to_owned(), ..Sum::default() };
        for member in &self.members {
            if self.rng.u8(..3) == 0 && !(is_vertex && member.kind == Kind::Writable) {
                let (text, variables) = member.read(&mut self.rng);
                write!(sum.text, " + {text}").unwrap();
                sum.value += member.value();
                sum.variables.extend(variables);
            }
        }
        sum
    }

    /// The Rust for a bind group of the type `ty`, which has those variables of `group` that are `wanted`.
    fn bound(&self, ty: &str, group: usize, wanted: impl Fn(&str) -> bool) -> String {
        let members = self.members.iter().filter(|member| member.group == group);
        let resources: Vec<_> =
            members.flat_map(Member::resources).filter(|it| wanted(&it.0)).collect();
        let fields: Vec<_> =
            resources.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        let is_dynamic = resources.iter().any(|(name, _)| name.starts_with("dynamic"));
        format!(
            "{ty} {{ {} }}.bind(device){}",
            fields.join(", "),
            if is_dynamic { ".at(256)" } else { "" }
        )
    }

    /// The bind groups for a layout in which the entry point `owner` has only `variables`. Also
    /// returns whether any is its own.
    fn groups_for(&self, variables: &BTreeSet<String>, owner: Option<&str>) -> (Vec<String>, bool) {
        let mut groups = Vec::new();
        let mut has_own = false;
        for group in 0..GROUPS {
            let members = self.members.iter().filter(|member| member.group == group);
            let used: Vec<_> =
                members.flat_map(Member::resources).map(|it| variables.contains(&it.0)).collect();
            match owner {
                _ if !used.contains(&true) => {}
                Some(owner) if used.contains(&false) => {
                    has_own = true;
                    groups.push(self.bound(&format!("{owner}Group{group}"), group, |name| {
                        variables.contains(name)
                    }));
                }
                _ => groups.push(format!("shared_{group}")),
            }
        }
        (groups, has_own)
    }

    /// The module's WGSL, and the Rust that runs its pipelines.
    fn module(&mut self, name: &str) -> (String, String) {
        let mut wgsl: String = self.members.iter().map(Member::declaration).collect();
        let mut rust = format!("let shaders = {name}::Shaders::new(device);\n");
        wgsl.push_str("@group(3) @binding(0) var<storage, read_write> total: u32;\n");
        for entry in &["First", "Second"][..self.rng.usize(..=2)] {
            let Sum { text, value, variables } = self.sum(false);
            let method = entry.to_lowercase();
            writeln!(wgsl, "@compute @workgroup_size(1) fn {method}() {{ total = 100 + {text}; }}")
                .unwrap();
            let mut runs = vec![(method.clone(), self.groups_for(&variables, None).0)];
            if let (groups, true) = self.groups_for(&variables, Some(&format!("{name}::{entry}"))) {
                runs.push((format!("{method}_minimal"), groups));
            }
            for (method, groups) in runs {
                let groups: String = groups.iter().flat_map(|group| ["&", group, ", "]).collect();
                writeln!(
                    rust,
                    "computes(gpu, {value}, |pass, total| shaders.{method}().dispatch(pass, {groups}total, 1));"
                )
                .unwrap();
            }
        }
        let vertex = self.sum(true);
        let fragment = self.sum(false);
        writeln!(
            wgsl,
            "struct Out {{ @builtin(position) at: vec4f, @location(0) @interpolate(flat) sum: u32 }}
            @vertex fn vs(@builtin(vertex_index) i: u32) -> Out {{
                return Out(vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1), {}); }}
            @fragment fn fs(in: Out) -> @location(0) vec4f {{ return vec4f(f32(in.sum + {}) / 255); }}",
            vertex.text, fragment.text
        )
        .unwrap();
        let value = vertex.value + fragment.value;
        writeln!(
            rust,
            "draws(gpu, {value}, &shaders.vs(), &shaders.fs(&targets), |pass| {{ \
             shared_0.set(pass); shared_1.set(pass); shared_2.set(pass); }});"
        )
        .unwrap();
        (wgsl, rust)
    }
}

const PRELUDE: &str = "
mod gpu;
use gpu::Gpu;
use kernels::{shader, wgsl::*};
use wgpu::BufferUsages;
fn holding(gpu: &Gpu, value: u32, at: usize) -> wgpu::Buffer {
    let mut words = [0; 65];
    words[at] = value;
    gpu.buffer(BufferUsages::UNIFORM | BufferUsages::STORAGE, &shader::to_bytes(&words))
}
#[track_caller]
fn computes(gpu: &Gpu, sum: u32, record: impl FnOnce(&mut wgpu::ComputePass<'_>, &m0::BoundGroup3)) {
    let total = holding(gpu, 0, 0);
    let group = m0::Group3 { total: total.as_entire_buffer_binding() }.bind(&gpu.device);
    let bytes = gpu.compute(&total, |pass| record(pass, &group)).unwrap();
    assert_eq!(shader::from_bytes::<u32>(&bytes)[0], 100 + sum);
    println!(\"computed\");
}
#[track_caller]
fn draws(gpu: &Gpu, sum: u8, vs: &shader::VertexStage<'_>, fs: &shader::FragmentStage<'_>, set: impl FnOnce(&mut wgpu::RenderPass<'_>)) {
    let pipeline = shader::render_pipeline(vs, Some(fs), |_| {});
    let pixels = gpu.draw(|pass| { pass.set_pipeline(&pipeline); set(pass); pass.draw(0..3, 0..1); }).unwrap();
    assert_eq!(pixels, [[sum; 4]; 4]);
    println!(\"drew\");
}
fn main() {
    let gpu = &Gpu::open(&Default::default()).unwrap();
    let device = &gpu.device;
    let targets = [Some(gpu::FORMAT.into())];
";

#[test]
#[ignore = "slow: scripts/slow"]
fn one_bind_group_serves_every_pipeline_of_random_shaders_that_declare_it() {
    let project = consumer();
    let settings =
        "bindings = true\nwgpu = true\n[[binding]]\nname = 'dynamic_*'\ndynamic_offset = true";
    project.write("kernelsmith.toml", settings);
    for seed in seeds() {
        let mut generator = Generator::new(seed);
        let mut main = String::new();
        for group in 0..GROUPS {
            let bound = generator.bound(&format!("m0::Group{group}"), group, |_| true);
            writeln!(main, "let shared_{group} = {bound};").unwrap();
        }
        for number in 0..MODULES {
            let (wgsl, rust) = generator.module(&format!("m{number}"));
            project.write(&format!("kernels/m{number}.wgsl"), wgsl);
            main.push_str(&rust);
        }
        project.write("src/main.rs", format!("#![allow(unused)]\n{INCLUDE}{PRELUDE}{main}}}"));
        assert_has(&main, &["_minimal()"]);
        let printed = run(&project).stdout;
        let counts = ["computed", "drew"].map(|word| printed.matches(word).count());
        assert_eq!(counts, [main.matches("computes(").count(), MODULES], "seed {seed}");
        println!("seed {seed}: {counts:?} dispatches and draws are right");
    }
}
