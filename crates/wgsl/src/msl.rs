//! naga's IR to Metal source, with a slot for each resource.
//!
//! Metal has no groups. It has one table of buffers, one of textures and one of samplers, and each
//! is filled here in the order of group and binding, alike for all entry points of a module.

use kernelsmith_backend::Artifact;
use kernelsmith_exec::Stage;
use kernelsmith_model::{
    Format, Image, MetalSizes, Result, Shader, SortedMap, SortedSet, Target, WorkgroupZeroing,
    sorted,
};
use naga::back::msl::{self, BindSamplerTarget, BindTarget, EntryPointResources, Options};
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, GlobalVariable, ImageClass, Module, ResourceBinding, ShaderStage, StorageAccess,
    TypeInner,
};

use crate::program::Program;

/// The versions of MSL to try. The first is on every system since macOS 11 and iOS 14.
const VERSIONS: [(u8, u8); 6] = [(2, 3), (2, 4), (3, 0), (3, 1), (3, 2), (4, 0)];

/// Metal takes lengths of threadgroup memory in multiples of this.
const THREADGROUP_UNIT: u32 = 16;

/// `measured` is the same program as SPIR-V. Its kernels keep their figures.
pub(crate) fn translate(program: &Program<'_>, measured: Image) -> Result<Artifact> {
    let Program { source, module, info } = program;
    // naga's writer relies on this validation: given doubles, say, it writes text that Metal
    // refuses.
    source.validate(module, msl::supported_capabilities()).map_err(|error| {
        error.help("Metal lacks this feature: leave `msl` out of this file's `targets`")
    })?;
    let slots = Slots::assign(module).map_err(|why| source.error(&why, None))?;
    let entries = || module.entry_points.iter().enumerate();
    let resources = entries()
        .map(|(at, entry)| (entry.name.clone(), slots.resources(info.get_entry_point(at))));
    let mut options = Options {
        per_entry_point_map: resources.collect(),
        fake_missing_bindings: false,
        bounds_check_policies: source.bounds_checks(),
        zero_initialize_workgroup_memory: source.job.unit.options.zero_workgroup_memory
            != Some(WorkgroupZeroing::None),
        ..Options::default()
    };
    let (text, written) = source
        .guard(|| oldest_that_works(program, &mut options))?
        .map_err(|why| source.failure(&why))?;

    let mut kernels = measured.kernels;
    for ((at, entry), symbol) in entries().zip(written.entry_point_names) {
        let symbol = symbol.map_err(|why| source.failure(&why))?;
        let Some(kernel) = kernels.iter_mut().find(|kernel| kernel.name == entry.name) else {
            continue;
        };
        kernel.symbol = symbol;
        if let Some(shader) = &mut kernel.shader {
            slots.describe(
                shader,
                &options.per_entry_point_map[&entry.name],
                info.get_entry_point(at),
            );
            // A mesh shader declares its threadgroup memory itself.
            if entry.stage != ShaderStage::Mesh {
                shader.metal_threadgroup_bytes = slots.threadgroup_bytes(info.get_entry_point(at));
            }
        }
    }
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    let capabilities = measured.spirv.map(|it| it.capabilities);
    let image = Image {
        unread: measured.unread,
        capabilities,
        ..Image::new(Target::Msl, Format::Msl, kernels)
    };
    Ok(Artifact { image, bytes: text.into() })
}

fn oldest_that_works(
    program: &Program<'_>,
    options: &mut Options,
) -> Result<(String, msl::TranslationInfo), msl::Error> {
    let mut write = |version| {
        options.lang_version = version;
        msl::write_string(&program.module, &program.info, options, &msl::PipelineOptions::default())
    };
    let [oldest, later @ ..] = VERSIONS;
    later.into_iter().fold(write(oldest), |written, version| written.or_else(|_| write(version)))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Table {
    Buffers,
    Textures,
    Samplers,
}

impl Table {
    /// A binding array is an argument buffer.
    fn of(module: &Module, variable: &GlobalVariable) -> Self {
        match module.types[variable.ty].inner {
            TypeInner::Image { .. } => Self::Textures,
            TypeInner::Sampler { .. } => Self::Samplers,
            _ => Self::Buffers,
        }
    }

    /// The slot after the `taken` ones.
    fn next(self, taken: &mut u8) -> Result<u8, String> {
        let (size, what) = match self {
            Self::Buffers => (31, "buffers"),
            Self::Textures => (128, "textures"),
            Self::Samplers => (16, "samplers"),
        };
        if *taken == size {
            return Err(format!("it has more than the {size} {what} that Metal can bind"));
        }
        Ok(std::mem::replace(taken, *taken + 1))
    }
}

struct Slots<'a> {
    module: &'a Module,
    bound: SortedMap<(ResourceBinding, Table), u8>,
    immediates: Option<u8>,
    sizes: Option<u8>,
}

impl<'a> Slots<'a> {
    fn assign(module: &'a Module) -> Result<Self, String> {
        let variables = || module.global_variables.iter().map(|(_, variable)| variable);
        let resources: SortedSet<_> =
            variables().filter_map(|it| Some((it.binding?, Table::of(module, it)))).collect();
        let mut taken = [0; 3];
        let mut next = |table: Table| table.next(&mut taken[table as usize]);
        let bound = resources.into_iter().map(|key| Ok((key, next(key.1)?)));
        let bound = bound.collect::<Result<_, String>>()?;
        let mut buffer_if = |is_needed: bool| is_needed.then(|| next(Table::Buffers)).transpose();
        Ok(Self {
            module,
            bound,
            immediates: buffer_if(variables().any(|it| it.space == AddressSpace::Immediate))?,
            sizes: buffer_if(variables().any(|it| needs_size(module, it)))?,
        })
    }

    fn used_by(&self, entry: &FunctionInfo) -> impl Iterator<Item = &GlobalVariable> {
        let all = self.module.global_variables.iter();
        all.filter(|(handle, _)| !entry[*handle].is_empty()).map(|(_, variable)| variable)
    }

    fn resources(&self, entry: &FunctionInfo) -> EntryPointResources {
        let target = |variable: &GlobalVariable| {
            let binding = variable.binding?;
            let table = Table::of(self.module, variable);
            let slot_in = |wanted| (table == wanted).then(|| self.bound[&(binding, table)]);
            let target = BindTarget {
                buffer: slot_in(Table::Buffers),
                texture: slot_in(Table::Textures),
                sampler: slot_in(Table::Samplers).map(BindSamplerTarget::Resource),
                mutable: is_writable(self.module, variable),
                ..BindTarget::default()
            };
            Some((binding, target))
        };
        EntryPointResources {
            resources: self.used_by(entry).filter_map(target).collect(),
            immediates_buffer: self.immediates,
            sizes_buffer: self.sizes,
        }
    }

    /// Each `var<workgroup>` that is used is an argument with no index, so Metal counts them in order.
    fn threadgroup_bytes(&self, entry: &FunctionInfo) -> Vec<u32> {
        let used = self.used_by(entry).filter(|it| it.space == AddressSpace::WorkGroup);
        let sizes = used.map(|it| self.module.types[it.ty].inner.size(self.module.to_ctx()));
        sizes.map(|bytes| bytes.next_multiple_of(THREADGROUP_UNIT)).collect()
    }

    fn describe(&self, shader: &mut Shader, resources: &EntryPointResources, entry: &FunctionInfo) {
        for binding in &mut shader.bindings {
            let key = ResourceBinding { group: binding.set, binding: binding.binding };
            binding.metal_slot =
                resources.resources.get(&key).and_then(|target| match target.sampler {
                    Some(BindSamplerTarget::Resource(slot)) => Some(slot.into()),
                    _ => target.buffer.or(target.texture).map(u32::from),
                });
        }
        if let Some(block) = &mut shader.push_constants {
            block.metal_slot = self.immediates.map(u32::from);
        }
        let reads_sizes = self.used_by(entry).any(|variable| needs_size(self.module, variable));
        shader.metal_sizes = self.sizes.filter(|_| reads_sizes).map(|slot| {
            let sized =
                self.module.global_variables.iter().filter(|(_, it)| needs_size(self.module, it));
            let of = sized.filter_map(|(_, it)| it.binding).map(|it| (it.group, it.binding));
            MetalSizes { slot: slot.into(), of: of.collect() }
        });
    }
}

fn needs_size(module: &Module, variable: &GlobalVariable) -> bool {
    module.types[variable.ty].inner.needs_host_buffer_byte_size(&module.types)
}

fn is_writable(module: &Module, variable: &GlobalVariable) -> bool {
    match (variable.space, &module.types[variable.ty].inner) {
        (AddressSpace::Storage { access }, _)
        | (_, &TypeInner::Image { class: ImageClass::Storage { access, .. }, .. }) => {
            access.contains(StorageAccess::STORE)
        }
        _ => false,
    }
}

/// naga starts each function's signature in column 0, and ends its body with a `}` there.
pub(crate) fn stage(text: &[u8]) -> Stage {
    let name = |line: &str| {
        let is_head =
            line.starts_with(|c: char| c.is_alphabetic() || c == '[') && line.ends_with(['(', '{']);
        let (head, _) = line.rsplit("]] ").next()?.split_once('(').filter(|_| is_head)?;
        Some(head.rsplit_once(' ')?.1.to_owned())
    };
    Stage::of_functions("metal", String::from_utf8_lossy(text).into_owned(), name, |line| {
        line == "}"
    })
}
