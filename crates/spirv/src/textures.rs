//! What a module's images and samplers must be. SPIR-V has one type for all samplers, so that comes
//! from how they are used.

use kernelsmith_model::{SampleType, SamplerKind, SortedMap, SortedSet, Texture, TextureDimension};
use spirv::{Dim, Op};

use crate::module::Module;
use crate::words::{Id, Instruction};

/// WebGPU's names for SPIR-V's image formats, from number 1 on.
const FORMATS: &str = "rgba32float rgba16float r32float rgba8unorm rgba8snorm rg32float rg16float \
    rg11b10ufloat r16float rgba16unorm rgb10a2unorm rg16unorm rg8unorm r16unorm r8unorm rgba16snorm \
    rg16snorm rg8snorm r16snorm r8snorm rgba32sint rgba16sint rgba8sint r32sint rg32sint rg16sint \
    rg8sint r16sint r8sint rgba32uint rgba16uint rgba8uint r32uint rgb10a2uint rg32uint rg16uint \
    rg8uint r16uint r8uint r64uint r64sint";

/// Each way in which an instruction can use an image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ImageUse {
    Filtered,
    /// Sampled, but the image holds integers or depths.
    Unfiltered,
    Compared,
    Atomic,
}

/// The uses that each value leads to, and so each variable that an image or a sampler is loaded from.
#[derive(Default)]
pub(crate) struct Sampling(SortedSet<(Id, ImageUse)>);

impl Sampling {
    pub(crate) fn of(module: &Module<'_>) -> Self {
        if module.all(Op::TypeImage).next().is_none() {
            return Self::default();
        }
        let mut assigned = SortedMap::<Id, Vec<Id>>::new();
        let mut pending = Vec::new();
        for instruction in &module.instructions {
            let first = instruction.operand(0);
            if instruction.is(Op::Store) {
                assigned.entry(first).or_default().push(instruction.operand(1));
            } else if instruction.is(Op::FunctionCall) {
                for (parameter, &value) in
                    module.parameters(first).zip(instruction.operands_from(1))
                {
                    assigned.entry(parameter.id).or_default().push(value);
                }
            }
            pending.extend(use_by(module, instruction).map(|how| (first, how)));
        }
        let mut uses = SortedSet::new();
        while let Some((id, how)) = pending.pop() {
            if uses.insert((id, how)) {
                let sources =
                    sources(&module.get(id)).iter().chain(assigned.get(&id).into_iter().flatten());
                pending.extend(sources.map(|&source| (source, how)));
            }
        }
        Self(uses)
    }

    pub(crate) fn sampler(&self, variable: Id) -> SamplerKind {
        if self.0.contains(&(variable, ImageUse::Compared)) {
            SamplerKind::Comparison
        } else if self.0.contains(&(variable, ImageUse::Unfiltered)) {
            SamplerKind::NonFiltering
        } else {
            SamplerKind::Filtering
        }
    }

    /// `None` if `image`, the type of `variable`, is no image.
    pub(crate) fn texture(
        &self,
        module: &Module<'_>,
        variable: Id,
        image: &Instruction<'_>,
    ) -> Option<Texture> {
        let (Some(Op::TypeImage), &[texel, dim, depth, arrayed, multisampled, _, format, ..]) =
            (image.op, image.operands)
        else {
            return None;
        };
        let is_used = |how| self.0.contains(&(variable, how));
        let texel = module.get(texel);
        let sample_type = match texel.op? {
            Op::TypeInt if texel.operand(1) == 0 => SampleType::Uint,
            Op::TypeInt => SampleType::Sint,
            _ if depth == 1 || is_used(ImageUse::Compared) => SampleType::Depth,
            _ if is_used(ImageUse::Filtered) => SampleType::Float,
            _ => SampleType::UnfilterableFloat,
        };
        let dimension = match (Dim::from_u32(dim)?, arrayed != 0) {
            (Dim::Dim1D, false) => TextureDimension::D1,
            (Dim::Dim1D, true) => TextureDimension::D1Array,
            (Dim::Dim3D, _) => TextureDimension::D3,
            (Dim::DimCube, false) => TextureDimension::Cube,
            (Dim::DimCube, true) => TextureDimension::CubeArray,
            (Dim::DimBuffer, _) => TextureDimension::Buffer,
            (_, false) => TextureDimension::D2,
            (_, true) => TextureDimension::D2Array,
        };
        let format = format.checked_sub(1).and_then(|at| FORMATS.split(' ').nth(at as usize));
        Some(Texture {
            dimension,
            multisampled: multisampled != 0,
            sample_type,
            format: format.map(str::to_owned),
            atomic: is_used(ImageUse::Atomic),
        })
    }
}

/// How `instruction` uses the image that is its first operand, if it has one.
fn use_by(module: &Module<'_>, instruction: &Instruction<'_>) -> Option<ImageUse> {
    Some(match instruction.op? {
        Op::ImageSampleImplicitLod
        | Op::ImageSampleExplicitLod
        | Op::ImageSampleProjImplicitLod
        | Op::ImageSampleProjExplicitLod
        | Op::ImageGather
        | Op::ImageSparseSampleImplicitLod
        | Op::ImageSparseSampleExplicitLod
        | Op::ImageSparseGather => {
            let image = module.element(&module.get(module.get(instruction.operand(0)).ty));
            let has_colours = module.element(&image).is(Op::TypeFloat) && image.operand(2) != 1;
            if has_colours { ImageUse::Filtered } else { ImageUse::Unfiltered }
        }
        Op::ImageSampleDrefImplicitLod
        | Op::ImageSampleDrefExplicitLod
        | Op::ImageSampleProjDrefImplicitLod
        | Op::ImageSampleProjDrefExplicitLod
        | Op::ImageDrefGather
        | Op::ImageSparseSampleDrefImplicitLod
        | Op::ImageSparseSampleDrefExplicitLod
        | Op::ImageSparseDrefGather => ImageUse::Compared,
        Op::ImageTexelPointer => ImageUse::Atomic,
        _ => return None,
    })
}

/// The operands that an image, a sampler or a pointer to one may have come from.
fn sources<'a>(value: &Instruction<'a>) -> &'a [Id] {
    match value.op {
        Some(Op::SampledImage | Op::Phi) => value.operands,
        Some(Op::Select) => value.operands_from(1),
        Some(Op::Load | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject | Op::Image) => {
            value.operands.get(..1).unwrap_or_default()
        }
        _ => &[],
    }
}
