//! What a module's images and samplers must be. SPIR-V has one type for all samplers, so that comes
//! from how they are used.

use kernelsmith_model::{SampleType, SamplerKind, Texture, TextureDimension};
use spirv::{Dim, Op};

use crate::instruction::Instruction;
use crate::module::Module;
use crate::table::IdTable;
use crate::words::Id;

/// WebGPU's names for SPIR-V's image formats, from number 1 on.
const FORMATS: &str = "rgba32float rgba16float r32float rgba8unorm rgba8snorm rg32float rg16float \
    rg11b10ufloat r16float rgba16unorm rgb10a2unorm rg16unorm rg8unorm r16unorm r8unorm rgba16snorm \
    rg16snorm rg8snorm r16snorm r8snorm rgba32sint rgba16sint rgba8sint r32sint rg32sint rg16sint \
    rg8sint r16sint r8sint rgba32uint rgba16uint rgba8uint r32uint rgb10a2uint rg32uint rg16uint \
    rg8uint r16uint r8uint r64uint r64sint";

/// Each way in which an instruction can use an image.
#[derive(Clone, Copy)]
enum ImageUse {
    Filtered,
    /// Sampled, but the image holds integers or depths.
    Unfiltered,
    Compared,
    Atomic,
}

impl ImageUse {
    const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The uses that each value leads to, and so each variable that an image or a sampler is loaded from.
pub(crate) struct Sampling<'a> {
    /// The [bits](ImageUse::bit) of each value's uses.
    uses: IdTable<'a, u8>,
}

impl<'a> Sampling<'a> {
    pub(crate) fn of(module: &'a Module<'a>) -> Self {
        let mut sampling = Self { uses: IdTable::new(module) };
        if module.all(Op::TypeImage).is_empty() {
            return sampling;
        }
        let mut pending = Vec::new();
        for instruction in &module.instructions {
            if let Some(how) = use_by(module, instruction) {
                pending.push((instruction.operand(0), how));
            }
        }
        let assigned = assigned_values(module);
        while let Some((id, how)) = pending.pop() {
            let Some(at) = module.position(id) else { continue };
            if sampling.is_used(id, how) {
                continue;
            }
            sampling.uses.set(id, sampling.bits(id) | how.bit());
            for &source in sources(&module.instructions[at]) {
                pending.push((source, how));
            }
            for &source in &assigned[at] {
                pending.push((source, how));
            }
        }
        sampling
    }

    fn bits(&self, id: Id) -> u8 {
        self.uses.get(id).copied().unwrap_or(0)
    }

    fn is_used(&self, id: Id, how: ImageUse) -> bool {
        self.bits(id) & how.bit() != 0
    }

    pub(crate) fn sampler(&self, variable: Id) -> SamplerKind {
        if self.is_used(variable, ImageUse::Compared) {
            SamplerKind::Comparison
        } else if self.is_used(variable, ImageUse::Unfiltered) {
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
        let texel = module.get(texel);
        let sample_type = match texel.op? {
            Op::TypeInt if texel.operand(1) == 0 => SampleType::Uint,
            Op::TypeInt => SampleType::Sint,
            _ if depth == 1 || self.is_used(variable, ImageUse::Compared) => SampleType::Depth,
            _ if self.is_used(variable, ImageUse::Filtered) => SampleType::Float,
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
        Some(Texture {
            dimension,
            multisampled: multisampled != 0,
            sample_type,
            format: format_name(format),
            atomic: self.is_used(variable, ImageUse::Atomic),
        })
    }
}

fn format_name(number: u32) -> Option<String> {
    let index = number.checked_sub(1)?;
    Some(FORMATS.split(' ').nth(index as usize)?.to_owned())
}

/// By the index of a pointer or a parameter, the values that are stored in it or passed for it.
fn assigned_values(module: &Module<'_>) -> Vec<Vec<Id>> {
    let mut assigned = vec![Vec::new(); module.instructions.len()];
    let mut assign = |target, value| {
        if let Some(at) = module.position(target) {
            assigned[at].push(value);
        }
    };
    for instruction in &module.instructions {
        if instruction.is(Op::Store) {
            assign(instruction.operand(0), instruction.operand(1));
        } else if instruction.is(Op::FunctionCall) {
            for (index, parameter) in module.parameters(instruction.operand(0)).iter().enumerate() {
                assign(parameter.id, instruction.operand(1 + index));
            }
        }
    }
    assigned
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
