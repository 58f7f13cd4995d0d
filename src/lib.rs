//! Compiles a crate's GPU kernels from `build.rs`, measures what the compiler made of each, fails
//! the build when one breaks the crate's policy, and embeds the binaries.
//!
//! ```no_run
//! // In the `main` of build.rs:
//! kernelsmith::Build::new().dir("kernels").run();
//! ```
//!
//! The crate then includes the generated code:
//!
//! ```text
//! mod kernels { include!(concat!(env!("OUT_DIR"), "/kernels.rs")); }
//! ```
//!
//! | to | use |
//! |---|---|
//! | build | [`Build`], with [`Options`] per [`Backend`] and [`Source`] for some files |
//! | set a policy | [`Rule`], [`Level`], [`Lint`] and [`Override`] |
//! | read the result | [`Report`], whose parts are in [`report`], and [`Error`] |
//! | drive a build from another program | [`tool`] |
//!
//! The manual is in the `docs` folder of the crate, and the README lists its pages.

#![warn(missing_docs, clippy::missing_errors_doc, clippy::missing_panics_doc)]

mod backends;
mod builder;
#[doc(hidden)]
pub mod for_cli;
mod pipeline;
mod query;
pub mod tool;

pub use builder::Build;
pub use kernelsmith_config::{BindingLayout, Dependency, Lint, Options, Override, Source};
pub use kernelsmith_model::{Backend, Error, Level, Report, Rule};
#[doc(no_inline)]
pub use setup::{MappedText, Target, TransformError};

/// The parts of a [`Report`]: modules, images, kernels with their figures, and findings.
///
/// A later release may add fields and variants. So read these types, do not construct them, and end a
/// pattern with `..` and a `match` with `_`.
pub mod report {
    pub use kernelsmith_model::{
        AccessKind, AccessPattern, Binding, BindingAccess, BindingKind, BlockSizeSource, Body,
        Compiler, CompilerWarning, DivergentBarrier, DynamicStack, EarlyAccess, ErrorCode, Excuse,
        Failure, Figure, Finding, Format, GenericAccess, Image, IndexOverflow, Jobs, Kernel,
        LaunchBounds, Limiter, LocalMemory, Location, LoopAccess, Measurement, MemorySpace,
        MetalSizes, Module, Occupancy, OtherThreads, OverflowCause, Parameter, ParameterKind,
        PushConstants, Reading, Related, SampleType, SamplerKind, Shader, ShapeSource, SortedMap,
        SpecializationConstant, Spirv, SpirvVersion, StackUser, Texture, TextureDimension, Unread,
        VertexInput, Waived, Waiver,
    };
}

/// The parts of an [`Interface`](interface::Interface): the signatures of a module's kernels and
/// host functions, the resources of its shaders, and the types in them.
pub mod interface {
    pub use kernelsmith_model::{
        Argument, Constant, DeclaredStruct, Definition, DeviceVariable, Difference, EntryPoint,
        Enumeration, Field, HostFunction, Interface, Overridable, PointerKind, Record, Scalar,
        Type, VertexBuffer,
    };
}

/// What the methods of [`Build`] and [`Options`] take and return: targets, the installed compiler,
/// and the source text that a hook is given.
pub mod setup {
    pub use crate::query::Installed;
    pub use kernelsmith_config::plan::{MappedText, SourceText, TransformError};
    pub use kernelsmith_model::{
        AmdTarget, ApplePlatform, BadTarget, BoundsChecks, Compression, CudaFeatures, CudaTarget,
        DeviceLimit, MetalVersion, OpenClVersion, Profile, Target, UnknownName, WorkgroupZeroing,
    };
}

/// Makes doc tests of the Rust examples in the README and the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/existing-builds.md")]
#[doc = include_str!("../docs/getting-started.md")]
#[doc = include_str!("../docs/settings.md")]
struct Manual;
