//! The vocabulary of kernelsmith, which all backends share. Nothing here does I/O.
//!
//! The `kernelsmith` crate exports many of these types. What only the other inner crates need of them is
//! `#[doc(hidden)]`.

mod access;
mod backend;
pub mod binary;
mod blob;
mod code;
mod compression;
pub mod diagnostic;
mod difference;
mod digest;
mod error;
mod failure;
mod figure;
mod finding;
mod interface;
pub mod json;
mod kernel;
pub mod limits;
mod location;
mod measurement;
mod metal_version;
#[cfg(feature = "miette")]
mod miette;
mod named;
mod occupancy;
mod profile;
pub mod protocol;
mod report;
pub mod secrets;
pub mod sets;
mod shader_interface;
mod shorten;
pub mod sorted;
mod spirv;
mod target;
pub mod text;
mod threads;
mod translation;
mod types;
pub mod vectors;

pub use access::{AccessKind, Excuse, GenericAccess};
pub use backend::{Backend, Format, OpenClVersion};
pub use blob::Blob;
pub use code::{Body, LocalMemory, LoopAccess, Scrutiny, SpillDetail};
pub use compression::Compression;
pub use difference::Difference;
pub use digest::Digest;
pub use error::{Error, Result};
pub use failure::{ErrorCode, Failure};
pub use finding::{Finding, Level, Related, Rule, Waived, Waiver};
pub use interface::{Argument, DeviceVariable, HostFunction, Interface};
pub use kernel::{
    DynamicStack, Figure, Kernel, LaunchBounds, Parameter, ParameterKind, StackUser, base_name,
    short_name,
};
pub use location::Location;
pub use measurement::{Measurement, Reading};
pub use metal_version::MetalVersion;
pub use named::{UnknownName, suggestion};
pub(crate) use named::{named_enum, stored_as_text};
pub use occupancy::{BlockSizeSource, Limiter, Occupancy};
pub use profile::{DeviceLimit, Profile};
pub use report::{Compiler, CompilerWarning, Image, Jobs, Module, Report, Unread};
pub use shader_interface::{Constant, DeclaredStruct, EntryPoint, Overridable, VertexBuffer};
pub use shorten::{shorten, shorten_names_in};
pub use sorted::{SortedMap, SortedSet};
pub use spirv::{
    Binding, BindingAccess, BindingKind, MetalSizes, PushConstants, SampleType, SamplerKind,
    Shader, SpecializationConstant, Spirv, SpirvVersion, Texture, TextureDimension, VertexInput,
};
pub use target::{AmdTarget, ApplePlatform, BadTarget, CudaFeatures, CudaTarget, Target};
pub use threads::{
    AccessPattern, AccessScrutiny, DivergentBarrier, EarlyAccess, IndexOverflow, MemorySpace,
    OtherThreads, OverflowCause, ShapeSource,
};
pub use translation::{BoundsChecks, WorkgroupZeroing};
pub use types::{
    Definition, Enumeration, Field, Layout, PointerKind, Record, Scalar, Type, align_up,
};
