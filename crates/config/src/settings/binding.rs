//! `[[binding]]`, as it is written.

use super::table::{Table, table};
use crate::document::{Node, Read};
use crate::written::{Origin, Written, texts};

table! {
    /// The keys of a `[[binding]]`.
    pub(crate) struct BindingKeys for () {
        name: Vec<Written<String>>,
        source: Vec<Written<String>>,
        visibility: Option<Vec<Written<String>>>,
        dynamic_offset: Option<bool>,
        filterable: Option<bool>,
        count: Option<u32>,
    }
}

/// What shaders cannot say about their own layout: a `[[binding]]` in `kernelsmith.toml`.
///
/// ```no_run
/// use kernelsmith::{BindingLayout, Build};
///
/// let lights = BindingLayout::new("light_*").dynamic_offset(true);
/// Build::new().dir("kernels").bindings(true).binding(lights).run();
/// ```
#[derive(Clone, Debug)]
pub struct BindingLayout {
    pub(crate) keys: BindingKeys,
    pub(crate) origin: Origin,
}

impl BindingLayout {
    /// Selects the bindings whose variables match this glob.
    pub fn new(name: impl Into<String>) -> Self {
        let name = vec![Written::in_builder(name.into())];
        Self { keys: BindingKeys { name, ..BindingKeys::default() }, origin: Origin::Builder }
    }

    /// Selects only in the shaders whose path or module name matches this glob.
    pub fn source(mut self, glob: impl Into<String>) -> Self {
        self.keys.source.push(Written::in_builder(glob.into()));
        self
    }

    /// Makes the bindings visible to exactly these stages, such as `"vertex"` and `"fragment"`.
    pub fn visibility(mut self, stages: impl IntoIterator<Item = impl std::fmt::Display>) -> Self {
        self.keys.visibility = Some(texts(stages));
        self
    }

    /// For buffers: whether an offset is given each time that the group is set.
    pub fn dynamic_offset(mut self, is_dynamic: bool) -> Self {
        self.keys.dynamic_offset = Some(is_dynamic);
        self
    }

    /// For textures of floats, whether their format must support filtering. For samplers, whether
    /// they may filter.
    pub fn filterable(mut self, is_filterable: bool) -> Self {
        self.keys.filterable = Some(is_filterable);
        self
    }

    /// For arrays of bindings that the shader gives no length: their length.
    pub fn count(mut self, count: u32) -> Self {
        self.keys.count = Some(count);
        self
    }
}

impl Read for BindingLayout {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self {
            keys: BindingKeys::read_table(node, BindingKeys::KEYS)?,
            origin: node.origin(),
        })
    }
}
