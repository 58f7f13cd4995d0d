//! The data model that all backends share. Nothing here does I/O.

mod access;
mod backend;
mod code;
mod compression;
mod failure;
mod figure;
mod finding;
mod interface;
mod kernel;
mod location;
mod measurement;
mod metal_version;
mod named;
mod occupancy;
mod profile;
mod report;
pub(crate) mod sets;
mod shader_interface;
mod shorten;
mod spirv;
mod target;
mod translation;
mod types;

pub use access::{AccessKind, Excuse, GenericAccess};
pub use backend::{Backend, Format, OpenClVersion};
pub use code::{Body, LocalMemory, LoopAccess};
pub(crate) use code::{Scrutiny, SpillDetail};
pub use compression::Compression;
pub use failure::{ErrorCode, Failure};
pub use finding::{Finding, Level, Rule, Waived, Waiver};
pub use interface::{Argument, DeviceVariable, Difference, HostFunction, Interface};
pub use kernel::{DynamicStack, Figure, Kernel, LaunchBounds, Parameter, ParameterKind, StackUser};
pub(crate) use kernel::{base_name, short_name};
pub use location::Location;
pub use measurement::{Measurement, Reading};
pub use metal_version::MetalVersion;
pub use named::UnknownName;
pub(crate) use named::{UNKNOWN_NAME, named_enum, serde_as_text, suggestion};
pub use occupancy::{BlockSizeSource, Limiter, Occupancy};
pub use profile::{DeviceLimit, Profile};
pub use report::{Compiler, CompilerWarning, Image, Jobs, Module, Report, Unread};
pub use shader_interface::{Constant, DeclaredStruct, EntryPoint, Overridable, VertexBuffer};
pub use shorten::shorten;
pub(crate) use shorten::shorten_names_in;
pub use spirv::{
    Binding, BindingAccess, BindingKind, MetalSizes, PushConstants, SampleType, SamplerKind,
    Shader, SpecializationConstant, Spirv, SpirvVersion, Texture, TextureDimension, VertexInput,
};
pub use target::{AmdTarget, ApplePlatform, BadTarget, CudaFeatures, CudaTarget, Target};
pub use translation::{BoundsChecks, WorkgroupZeroing};
pub use types::{Definition, Enumeration, Field, PointerKind, Record, Scalar, Type};
pub(crate) use types::{Layout, align_up};
