//! The parts of an [`Interface`](crate::Interface) that only shaders have.

use crate::{Scalar, Type, VertexInput, impl_stored};

/// What a pipeline needs to know of one entry point.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct EntryPoint {
    /// As [`Shader::stage`](crate::Shader::stage).
    pub stage: String,
    /// Each axis as a number, or as the name of the override that sets it. Empty if the stage has
    /// no workgroups, or their size is computed from an override that has no value.
    pub workgroup_size: Vec<String>,
    /// The names of the resources that the entry point uses.
    pub resources: Vec<String>,
    /// The name of its block of push constants, with the first and the end offset of the range.
    pub push_constants: Option<(String, u32, u32)>,
    /// A vertex shader's attributes, by the struct that holds them.
    pub vertex_buffers: Vec<VertexBuffer>,
}

impl_stored!(EntryPoint {
    stage: defaulted,
    workgroup_size: optional,
    resources: optional,
    push_constants: optional,
    vertex_buffers: optional,
});

impl EntryPoint {
    /// Whether the entry point uses the resource with this name.
    pub fn uses(&self, resource: &str) -> bool {
        self.resources.iter().any(|name| name == resource)
    }
}

/// A struct of vertex attributes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VertexBuffer {
    /// The struct.
    pub ty: Type,
    /// Each attribute, after its offset in the struct.
    pub attributes: Vec<(u64, VertexInput)>,
    /// The source's own struct, if the attributes are its members and are packed here. Where any
    /// module of a build holds that struct in a buffer, the generated code has that layout instead.
    pub declared_as: Option<DeclaredStruct>,
}

impl_stored!(VertexBuffer { ty as "type", attributes, declared_as: optional });

/// A struct in a shader's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DeclaredStruct {
    /// The struct's name.
    pub name: String,
    /// The names of all its members, in order.
    pub members: Vec<String>,
}

impl_stored!(DeclaredStruct { name, members });

/// A WGSL `const`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    /// A scalar, or arrays of one scalar type.
    pub ty: Type,
    /// Each scalar in the value, in order, as a Rust literal. An `f16` is given as bits: `0x3c00`.
    pub values: Vec<String>,
}

impl_stored!(Constant { ty as "type", values });

/// A WGSL `override`, or a specialisation constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Overridable {
    /// The `@id` or the `constant_id`.
    pub id: Option<u32>,
    /// The constant's type.
    pub scalar: Scalar,
    /// The value that the module's figures assume, as in [`Constant::values`].
    pub value: Option<String>,
    /// Whether the shader has a default that it computes from other overrides.
    pub is_computed: bool,
    /// Whether a workgroup size is computed from it, so that a dispatch cannot follow a change.
    pub is_pinned: bool,
}

impl_stored!(Overridable { id, scalar, value, is_computed: optional, is_pinned: optional });
