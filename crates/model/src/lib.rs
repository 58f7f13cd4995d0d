//! The vocabulary of kernelsmith, which all backends share. Nothing here does I/O.

mod access;
mod backend;
mod blob;
mod code;
mod compression;
pub mod diagnostic;
mod digest;
mod error;
mod failure;
mod figure;
mod finding;
mod interface;
mod kernel;
pub mod limits;
mod location;
mod measurement;
mod metal_version;
mod named;
mod occupancy;
mod profile;
pub mod protocol;
mod report;
pub mod secrets;
pub mod sets;
mod shader_interface;
mod shorten;
mod spirv;
mod target;
mod translation;
mod types;

pub use access::{AccessKind, Excuse, GenericAccess};
pub use backend::{Backend, Format, OpenClVersion};
pub use blob::{Blob, InOnePiece};
pub use code::{Body, LocalMemory, LoopAccess};
pub use code::{Scrutiny, SpillDetail};
pub use compression::Compression;
pub use digest::Digest;
pub use error::{Error, Result};
pub use failure::{ErrorCode, Failure};
pub use finding::{Finding, Level, Rule, Waived, Waiver};
pub use interface::{Argument, DeviceVariable, Difference, HostFunction, Interface};
pub use kernel::{DynamicStack, Figure, Kernel, LaunchBounds, Parameter, ParameterKind, StackUser};
pub use kernel::{base_name, short_name};
pub use location::Location;
pub use measurement::{Measurement, Reading};
pub use metal_version::MetalVersion;
pub use named::UnknownName;
pub(crate) use named::named_enum;
pub(crate) use named::serde_as_text;
pub use named::{UNKNOWN_NAME, suggestion};
pub use occupancy::{BlockSizeSource, Limiter, Occupancy};
pub use profile::{DeviceLimit, Profile};
pub use report::{Compiler, CompilerWarning, Image, Jobs, Module, Report, Unread};
pub use shader_interface::{Constant, DeclaredStruct, EntryPoint, Overridable, VertexBuffer};
pub use shorten::shorten;
pub use shorten::shorten_names_in;
pub use spirv::{
    Binding, BindingAccess, BindingKind, MetalSizes, PushConstants, SampleType, SamplerKind,
    Shader, SpecializationConstant, Spirv, SpirvVersion, Texture, TextureDimension, VertexInput,
};
pub use target::{AmdTarget, ApplePlatform, BadTarget, CudaFeatures, CudaTarget, Target};
pub use translation::{BoundsChecks, WorkgroupZeroing};
pub use types::{Definition, Enumeration, Field, PointerKind, Record, Scalar, Type};
pub use types::{Layout, align_up};
