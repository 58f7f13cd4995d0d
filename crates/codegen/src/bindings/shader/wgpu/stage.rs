//! One entry point in wgpu's terms.

use kernelsmith_model::EntryPoint;

use super::entries;
use super::pool::Dispatch;
use crate::expr::{List, ToExpr};
use crate::writer::Writer;

pub(super) struct Stage {
    /// The entry point's name in the shader.
    pub(super) entry_point: String,
    /// What the items for this layout of it are named after.
    pub(super) name: String,
    /// For their docs.
    pub(super) description: String,
    /// The name of its constant in `stages`.
    pub(super) constant: String,
    pub(super) dispatch: Dispatch,
    /// The size of the whole block of push constants.
    pub(super) immediate_size: u64,
    /// The name in the pool of a compute pipeline whose workgroup size is known.
    pub(super) pipeline: Option<String>,
    /// For each vertex buffer, the code for its attributes.
    pub(super) attributes: Vec<List>,
}

/// The code for the attributes of each vertex buffer. The error says what wgpu does not have.
pub(super) fn attributes_of(entry: &EntryPoint) -> Result<Vec<List>, String> {
    let mut buffers = Vec::new();
    for buffer in &entry.vertex_buffers {
        let mut attributes = List::default();
        for (offset, input) in &buffer.attributes {
            attributes.push(entries::attribute(*offset, input)?);
        }
        buffers.push(attributes);
    }
    Ok(buffers)
}

impl Stage {
    /// Writes the constant.
    pub(super) fn write(&self, code: &mut Writer) {
        let mut groups = List::default();
        for (index, group) in &self.dispatch.groups {
            groups.push(format_args!("({index}, groups::{group}::LAYOUT)"));
        }
        let name = self.entry_point.to_expr();
        let size = self.immediate_size;
        let value =
            format!("Stage {{ name: {name}, groups: &[{groups}], immediate_size: {size} }}");
        code.item(format_args!("The entry point {}.", self.description)).constant(
            &self.constant,
            "Stage",
            &value,
        );
    }
}
