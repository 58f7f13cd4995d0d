/// The resources of one bind group.
pub trait Group {
    /// The group's number.
    const INDEX: u32;
    /// The entries of the group's layout.
    const LAYOUT: &'static [::wgpu::BindGroupLayoutEntry];

    /// The resources, for a bind group with a layout of your own.
    fn entries(&self) -> Vec<::wgpu::BindGroupEntry<'_>>;

    /// Gives `then` the resources, with each slice as long as `device` needs it for [`LAYOUT`](Self::LAYOUT).
    fn with_entries<R>(
        &self,
        _device: &::wgpu::Device,
        then: impl FnOnce(Vec<::wgpu::BindGroupEntry<'_>>) -> R,
    ) -> R {
        then(self.entries())
    }

    /// Creates the group's layout.
    #[must_use]
    fn layout(device: &::wgpu::Device) -> ::wgpu::BindGroupLayout {
        group_layout(device, &[Self::LAYOUT])
    }
}

/// A device that cannot bind a part of an array gets the elements over again, up to `count`.
fn filled<T: Clone>(device: &::wgpu::Device, elements: &[T], count: usize) -> Vec<T> {
    if device.features().contains(::wgpu::Features::PARTIALLY_BOUND_BINDING_ARRAY) {
        return elements.to_vec();
    }
    elements.iter().cycle().take(count.max(elements.len())).cloned().collect()
}

/// A binding that goes to its buffer's end would leave no room for an offset.
fn windowed<'a>(buffer: &::wgpu::BufferBinding<'a>, size: u64) -> ::wgpu::BufferBinding<'a> {
    ::wgpu::BufferBinding { size: buffer.size.or(::wgpu::BufferSize::new(size)), ..buffer.clone() }
}

/// A bind group that has the layout of `G`.
#[derive(Clone, Debug)]
pub struct BindGroup<G> {
    /// The bind group itself.
    pub raw: ::wgpu::BindGroup,
    index: u32,
    offsets: Vec<u32>,
    layout: ::core::marker::PhantomData<fn() -> G>,
}

impl<G> BindGroup<G> {
    /// Sets the bind group at its own index.
    pub fn set(&self, pass: &mut impl Pass) {
        pass.bind(self.index, &self.raw, &self.offsets);
    }

    fn with_offsets(&self, offsets: &[u32]) -> Self {
        Self { raw: self.raw.clone(), index: self.index, offsets: offsets.to_vec(), layout: self.layout }
    }

    fn new(
        device: &::wgpu::Device,
        index: u32,
        layouts: &[&[::wgpu::BindGroupLayoutEntry]],
        entries: &[::wgpu::BindGroupEntry<'_>],
    ) -> Self {
        let label = Some(::core::any::type_name::<G>());
        let layout = &group_layout(device, layouts);
        let raw = device.create_bind_group(&::wgpu::BindGroupDescriptor { label, layout, entries });
        let is_dynamic = |binding: u32| {
            layouts.iter().copied().flatten().any(|entry| entry.binding == binding && entry.ty.has_dynamic_offset())
        };
        let offsets = entries.iter().filter(|entry| is_dynamic(entry.binding)).map(|_| 0).collect();
        Self { raw, index, offsets, layout: ::core::marker::PhantomData }
    }
}

impl BindGroup<()> {
    /// The same bind group, with these dynamic offsets in bytes in place of 0, in the order of their bindings.
    #[must_use]
    pub fn at(&self, offsets: &[u32]) -> Self {
        self.with_offsets(offsets)
    }
}

/// One bind group for two stages that each declare a part of it, as GLSL's files do. For a binding
/// that both have, the resource of `first` is taken.
#[must_use]
pub fn bind_together<A: Group, B: Group>(
    device: &::wgpu::Device,
    first: &A,
    second: &B,
) -> BindGroup<()> {
    const { assert!(A::INDEX == B::INDEX, "the groups have different numbers") };
    first.with_entries(device, |of_first| {
        second.with_entries(device, |of_second| {
            let mut entries = [of_first, of_second].concat();
            entries.sort_by_key(|entry| entry.binding);
            entries.dedup_by_key(|entry| entry.binding);
            BindGroup::new(device, A::INDEX, &[A::LAYOUT, B::LAYOUT], &entries)
        })
    })
}

/// Entries that cannot be one are both kept, and wgpu reports the conflict.
fn group_layout(
    device: &::wgpu::Device,
    parts: &[&[::wgpu::BindGroupLayoutEntry]],
) -> ::wgpu::BindGroupLayout {
    let mut entries = parts.concat();
    entries.sort_by_key(|entry| entry.binding);
    entries.dedup_by(|later, first| {
        if later.binding != first.binding || later.count != first.count {
            return false;
        }
        let Some(ty) = common_type(first.ty, later.ty) else { return false };
        first.ty = ty;
        first.visibility |= later.visibility;
        true
    });
    for entry in &mut entries {
        entry.visibility.remove(stages_without_access(device.features(), entry.ty));
    }
    let descriptor = ::wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
    device.create_bind_group_layout(&descriptor)
}

/// A group is visible to the stages of every shader that has it, also of one that this device cannot run.
fn stages_without_access(features: ::wgpu::Features, ty: ::wgpu::BindingType) -> ::wgpu::ShaderStages {
    use ::wgpu::{BindingType, BufferBindingType, Features, ShaderStages, StorageTextureAccess};
    let is_writable = match ty {
        BindingType::Buffer { ty, .. } => ty == BufferBindingType::Storage { read_only: false },
        BindingType::StorageTexture { access, .. } => access != StorageTextureAccess::ReadOnly,
        _ => false,
    };
    let mut stages = ShaderStages::NONE;
    stages.set(ShaderStages::VERTEX, is_writable && !features.contains(Features::VERTEX_WRITABLE_STORAGE));
    stages.set(ShaderStages::TASK | ShaderStages::MESH, !features.contains(Features::EXPERIMENTAL_MESH_SHADER));
    stages
}

/// The type that serves two stages: the larger buffer, or the texture that can be filtered.
fn common_type(a: ::wgpu::BindingType, b: ::wgpu::BindingType) -> Option<::wgpu::BindingType> {
    use ::wgpu::BindingType::{Buffer, Texture};
    use ::wgpu::TextureSampleType::Float;
    let without_demand = |mut ty| {
        let demand = match &mut ty {
            Buffer { min_binding_size, .. } => min_binding_size.take().map_or(0, u64::from),
            Texture { sample_type: Float { filterable }, .. } => {
                ::core::mem::take(filterable).into()
            }
            _ => 0,
        };
        (ty, demand)
    };
    let first = without_demand(a);
    let second = without_demand(b);
    (first.0 == second.0).then_some(if first.1 < second.1 { b } else { a })
}

/// A compute pass, a render pass or the encoder of a render bundle.
pub trait Pass {
    /// `set_bind_group`.
    fn bind(&mut self, index: u32, group: &::wgpu::BindGroup, offsets: &[u32]);
    /// `set_immediates`.
    fn push(&mut self, offset: u32, bytes: &[u8]);
}

macro_rules! passes {
    ($($pass:ident),*) => {$(
        impl Pass for ::wgpu::$pass<'_> {
            fn bind(&mut self, index: u32, group: &::wgpu::BindGroup, offsets: &[u32]) {
                self.set_bind_group(index, group, offsets);
            }

            fn push(&mut self, offset: u32, bytes: &[u8]) {
                self.set_immediates(offset, bytes);
            }
        }
    )*};
}

passes!(ComputePass, RenderPass, RenderBundleEncoder);

pub(super) fn push(pass: &mut impl Pass, offset: u32, size: u32, block: &impl Bytes) {
    pass.push(offset, &PushConstantRange { stages: 0, offset, size }.bytes_of(block));
}

/// An entry point's part of a pipeline layout.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// The function's name.
    pub name: &'static str,
    /// The number and the layout of each group that the entry point uses.
    pub groups: &'static [(u32, &'static [::wgpu::BindGroupLayoutEntry])],
    /// The size of its push constants.
    pub immediate_size: u32,
}

/// The layout of a pipeline with these stages, which may be of several modules.
#[must_use]
pub fn pipeline_layout(device: &::wgpu::Device, stages: &[Stage]) -> ::wgpu::PipelineLayout {
    let groups = || stages.iter().flat_map(|stage| stage.groups);
    let layout = |index| {
        let parts: Vec<_> = groups().filter(|it| it.0 == index).map(|it| it.1).collect();
        (!parts.is_empty()).then(|| group_layout(device, &parts))
    };
    let layouts: Vec<_> = (0..groups().map(|it| it.0 + 1).max().unwrap_or(0)).map(layout).collect();
    device.create_pipeline_layout(&::wgpu::PipelineLayoutDescriptor {
        label: stages.first().map(|stage| stage.name),
        bind_group_layouts: &layouts.iter().map(Option::as_ref).collect::<Vec<_>>(),
        immediate_size: stages.iter().map(|stage| stage.immediate_size).max().unwrap_or(0),
    })
}

/// A shader module on a device, with the values of its overrides.
#[derive(Clone, Debug)]
pub struct LoadedModule {
    /// The module itself.
    pub raw: ::wgpu::ShaderModule,
    device: ::wgpu::Device,
    constants: PipelineConstants,
    zeroes_workgroup_memory: bool,
}

impl LoadedModule {
    pub(super) fn new(
        device: &::wgpu::Device,
        name: &str,
        source: ::wgpu::ShaderSource<'_>,
        constants: PipelineConstants,
        zeroes_workgroup_memory: bool,
    ) -> Self {
        let raw = device
            .create_shader_module(::wgpu::ShaderModuleDescriptor { label: Some(name), source });
        Self { raw, device: device.clone(), constants, zeroes_workgroup_memory }
    }

    /// What a stage of a pipeline of your own needs beside the module.
    #[must_use]
    pub fn options(&self) -> ::wgpu::PipelineCompilationOptions<'_> {
        ::wgpu::PipelineCompilationOptions {
            constants: &self.constants,
            zero_initialize_workgroup_memory: self.zeroes_workgroup_memory,
        }
    }

    pub(super) fn compute(&self, stage: Stage) -> ::wgpu::ComputePipeline {
        self.device.create_compute_pipeline(&::wgpu::ComputePipelineDescriptor {
            label: Some(stage.name),
            layout: Some(&pipeline_layout(&self.device, &[stage])),
            module: &self.raw,
            entry_point: Some(stage.name),
            compilation_options: self.options(),
            cache: None,
        })
    }
}

/// A vertex shader with the layouts of its buffers.
#[derive(Clone, Debug)]
pub struct VertexStage<'a> {
    module: &'a LoadedModule,
    stage: Stage,
    buffers: Vec<Option<::wgpu::VertexBufferLayout<'a>>>,
}

impl<'a> VertexStage<'a> {
    pub(super) fn new(
        module: &'a LoadedModule,
        stage: Stage,
        buffers: &[::wgpu::VertexBufferLayout<'a>],
    ) -> Self {
        Self { module, stage, buffers: buffers.iter().cloned().map(Some).collect() }
    }

    /// For a pipeline descriptor of your own.
    #[must_use]
    pub fn state(&self) -> ::wgpu::VertexState<'_> {
        ::wgpu::VertexState {
            module: &self.module.raw,
            entry_point: Some(self.stage.name),
            compilation_options: self.module.options(),
            buffers: &self.buffers,
        }
    }
}

/// A fragment shader with its targets.
#[derive(Clone, Debug)]
pub struct FragmentStage<'a> {
    pub(super) module: &'a LoadedModule,
    pub(super) stage: Stage,
    pub(super) targets: &'a [Option<::wgpu::ColorTargetState>],
}

impl FragmentStage<'_> {
    /// For a pipeline descriptor of your own.
    #[must_use]
    pub fn state(&self) -> ::wgpu::FragmentState<'_> {
        ::wgpu::FragmentState {
            module: &self.module.raw,
            entry_point: Some(self.stage.name),
            compilation_options: self.module.options(),
            targets: self.targets,
        }
    }
}

/// Creates a pipeline with the layout that its stages need. `adjust` can change the rest, such as the
/// topology and the depth test, from wgpu's defaults.
#[must_use]
pub fn render_pipeline(
    vertex: &VertexStage<'_>,
    fragment: Option<&FragmentStage<'_>>,
    adjust: impl FnOnce(&mut ::wgpu::RenderPipelineDescriptor<'_>),
) -> ::wgpu::RenderPipeline {
    let device = &vertex.module.device;
    let stages: Vec<_> =
        ::core::iter::once(vertex.stage).chain(fragment.map(|it| it.stage)).collect();
    let layout = pipeline_layout(device, &stages);
    let mut descriptor = ::wgpu::RenderPipelineDescriptor {
        label: Some(vertex.stage.name),
        layout: Some(&layout),
        vertex: vertex.state(),
        fragment: fragment.map(FragmentStage::state),
        primitive: ::wgpu::PrimitiveState::default(),
        depth_stencil: None,
        multisample: ::wgpu::MultisampleState::default(),
        multiview_mask: None,
        cache: None,
    };
    adjust(&mut descriptor);
    device.create_render_pipeline(&descriptor)
}
