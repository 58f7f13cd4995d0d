//! A shader module's [`Interface`], from which its bindings are generated.

mod blocks;
mod slang;

use std::collections::HashSet;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{
    Binding, DeclaredStruct, EntryPoint, Interface, Overridable, Scalar, VertexBuffer,
};
use spirv::{Decoration, ExecutionModel, Op, SourceLanguage, StorageClass};

use self::blocks::Blocks;
use crate::instruction::Instruction;
use crate::module::Module;
use crate::reach::Reachable;
use crate::reader::ModuleReader;
use crate::shader;
use crate::stage::stage;
use crate::table::IdTable;
use crate::words::{Id, Words};
use crate::workgroup::Axis;

pub fn interface(bytes: &[u8]) -> Result<Interface, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let reader = ModuleReader::new(&module, &[])?;
    let mut signature = Signature {
        reader: &reader,
        blocks: Blocks::new(&module, &reader.values),
        names: IdTable::new(&module),
        interface: Interface::default(),
    };
    signature.add_variables();
    signature.add_overrides();
    signature.add_entry_points();
    signature.interface.remove_unused_types();
    Ok(signature.interface)
}

pub fn is_from_hlsl(bytes: &[u8]) -> Result<bool, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    Ok(is_written_in(&module, SourceLanguage::HLSL))
}

/// Whether the source's rows are SPIR-V's columns.
pub(crate) fn is_transposed(module: &Module<'_>) -> bool {
    is_written_in(module, SourceLanguage::HLSL) || is_written_in(module, SourceLanguage::Slang)
}

fn is_written_in(module: &Module<'_>, language: SourceLanguage) -> bool {
    module.all(Op::Source).iter().any(|source| source.operand(0) == language as u32)
}

/// The struct that has all the inputs of a vertex shader. Only a module with full debug information
/// has a variable of that type in the entry point.
pub fn input_struct(bytes: &[u8], entry_point: &str) -> Result<Option<DeclaredStruct>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let reader = ModuleReader::new(&module, &[])?;
    let entries = module.all(Op::EntryPoint);
    let Some(entry) = entries.iter().find(|entry| entry.string(2) == entry_point) else {
        return Ok(None);
    };
    let mut inputs = Vec::new();
    for variable in reader.vertex_inputs(entry).variables {
        inputs.push(variable.input.name.unwrap_or_default());
    }
    for local in module.body(entry.operand(1)) {
        if !local.is(Op::Variable) {
            continue;
        }
        let ty = module.get(module.pointee(local));
        let members = names_of_members(&module, &ty);
        if let Some(name) = module.name(ty.id)
            && inputs.iter().all(|input| members.contains(input))
        {
            return Ok(Some(DeclaredStruct { name, members }));
        }
    }
    Ok(None)
}

fn names_of_members(module: &Module<'_>, ty: &Instruction<'_>) -> Vec<String> {
    let mut names = Vec::new();
    for member in 0..ty.member_count() {
        if let Some(name) = module.member_name(ty.id, member) {
            names.push(name);
        }
    }
    names
}

/// The names of the members of each struct that is called `name`.
pub fn member_names(bytes: &[u8], name: &str) -> Result<Vec<String>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let mut names = Vec::new();
    for ty in module.all(Op::TypeStruct) {
        if module.name(ty.id).as_deref() == Some(name) {
            names.append(&mut names_of_members(&module, ty));
        }
    }
    Ok(names)
}

struct Signature<'a> {
    reader: &'a ModuleReader<'a>,
    blocks: Blocks<'a>,
    /// The name of each variable in the interface. Names in SPIR-V may be missing or repeated.
    names: IdTable<'a, String>,
    interface: Interface,
}

/// A global whose contents the host provides.
struct HostData<'a> {
    ty: Instruction<'a>,
    /// The name to use if the module has none.
    fallback: String,
    binding: Option<Binding>,
}

impl<'a> Signature<'a> {
    fn add_variables(&mut self) {
        let module = self.reader.module;
        let mut taken = HashSet::<String>::new();
        let mut bindings = Vec::new();
        for global in module.globals() {
            let Some(HostData { ty, fallback, binding }) = self.host_data(global) else { continue };
            let name =
                module.name(global.id).or_else(|| self.blocks.name(ty.id)).unwrap_or(fallback);
            let name = shader::unused_name(&name, &|name| taken.contains(name));
            taken.insert(name.clone());
            if ty.is(Op::TypeStruct) {
                self.add_block(&ty, &name);
            }
            if let Some(binding) = binding {
                bindings.push(Binding { name: Some(name.clone()), ..binding });
            }
            self.names.set(global.id, name);
        }
        shader::combine_samplers(&mut bindings);
        for mut descriptor in shader::descriptors(bindings) {
            if let Some(name) = descriptor.name.take() {
                self.interface.resources.insert(name, descriptor);
            }
        }
    }

    /// `global` as a descriptor, as push constants, as a shader record, or as a reference to a block.
    fn host_data(&self, global: &Instruction<'_>) -> Option<HostData<'a>> {
        let module = self.reader.module;
        if let Some(binding) = self.reader.binding(global) {
            let (ty, _) = self.reader.descriptor(global);
            let fallback = format!("binding_{}_{}", binding.set, binding.binding);
            return Some(HostData { ty, fallback, binding: Some(binding) });
        }
        match (global.op?, StorageClass::from_u32(global.operand(0))?) {
            (Op::Variable, StorageClass::PushConstant) => {
                let ty = module.get(module.pointee(global));
                Some(HostData { ty, fallback: "push_constants".to_owned(), binding: None })
            }
            (Op::Variable, StorageClass::ShaderRecordBufferKHR) => {
                let ty = module.get(module.pointee(global));
                Some(HostData { ty, fallback: "shader_record".to_owned(), binding: None })
            }
            (Op::TypePointer, StorageClass::PhysicalStorageBuffer) => {
                let ty = module.get(global.operand(1));
                if !self.blocks.is_referable(&ty) {
                    return None;
                }
                Some(HostData { ty, fallback: "reference".to_owned(), binding: None })
            }
            _ => None,
        }
    }

    fn add_block(&mut self, ty: &Instruction<'_>, name: &str) {
        match self.blocks.block(&mut self.interface, ty, name) {
            Ok(block) => {
                self.interface.blocks.insert(name.to_owned(), block);
            }
            Err(why) => self.leave_out(name.to_owned(), why),
        }
    }

    fn leave_out(&mut self, name: String, why: String) {
        self.interface.left_out.insert(name, why);
    }

    fn add_overrides(&mut self) {
        for constant in self.reader.specialization_constants() {
            let name = constant.name.unwrap_or_else(|| format!("constant_{}", constant.id));
            let name =
                shader::unused_name(&name, &|name| self.interface.overrides.contains_key(name));
            let Some(scalar) = Scalar::named(&constant.scalar) else {
                self.leave_out(name, format!("Rust has no `{}`", constant.scalar));
                continue;
            };
            let described = Overridable {
                id: Some(constant.id),
                scalar,
                value: Some(constant.default),
                is_computed: false,
                is_pinned: false,
            };
            self.interface.overrides.insert(name, described);
        }
    }

    fn add_entry_points(&mut self) {
        let mut taken = HashSet::new();
        let mut entry_points = Vec::new();
        for entry in self.reader.module.all(Op::EntryPoint) {
            if entry.operand(0) == ExecutionModel::Kernel as u32 {
                continue;
            }
            let name = entry.string(2);
            let described = self.entry_point(entry, &name);
            // SPIR-V lets entry points of different stages share a name.
            if taken.insert(name.clone()) {
                entry_points.push((name, described));
            } else {
                let why = "another stage has an entry point of this name".to_owned();
                self.leave_out(format!("{name} ({})", described.stage), why);
            }
        }
        self.interface.entry_points = entry_points.into_iter().collect();
    }

    fn entry_point(&mut self, entry: &Instruction<'_>, name: &str) -> EntryPoint {
        let reach = Reachable::from(self.reader.module, entry.operand(1));
        EntryPoint {
            stage: stage(entry.operand(0)),
            resources: self.used_resources(&reach),
            push_constants: self.push_constants(&reach),
            workgroup_size: self.workgroup_size(entry),
            vertex_buffers: self.vertex_buffers(entry, name),
        }
    }

    fn used_resources(&self, reach: &Reachable<'_>) -> Vec<String> {
        let mut used = HashSet::new();
        for variable in &reach.variables {
            if let Some(name) = self.names.get(variable.id) {
                used.insert(name.clone());
            }
        }
        let mut resources = Vec::new();
        for (name, binding) in &self.interface.resources {
            if used.contains(name) || binding.aliases.iter().any(|alias| used.contains(alias)) {
                resources.push(name.clone());
            }
        }
        resources
    }

    /// The name of the block, and the offsets at which it starts and ends.
    fn push_constants(&self, reach: &Reachable<'_>) -> Option<(String, u32, u32)> {
        for variable in reach.variables_in(StorageClass::PushConstant) {
            let range = self.reader.push_constants(variable);
            if let Some(name) = self.names.get(variable.id)
                && let Some(size) = range.size
            {
                return Some((name.clone(), range.offset, range.offset + size));
            }
        }
        None
    }

    fn vertex_buffers(&mut self, entry: &Instruction<'_>, entry_name: &str) -> Vec<VertexBuffer> {
        let inputs = self.reader.vertex_inputs(entry);
        let name = shader::input_name(entry_name);
        if inputs.is_incomplete {
            let why = "an input is no scalar, vector or matrix, nor an array of those".to_owned();
            self.leave_out(name, why);
        } else if !inputs.variables.is_empty() {
            match shader::packed_vertex(&mut self.interface, &name, &inputs.variables) {
                Ok(buffer) => return vec![buffer],
                Err(why) => self.leave_out(name, why),
            }
        }
        Vec::new()
    }

    /// Empty if the size of any axis is unknown.
    fn workgroup_size(&mut self, entry: &Instruction<'_>) -> Vec<String> {
        let mut sizes = Vec::new();
        for axis in self.reader.workgroup_sizes.axes(entry) {
            let Some(size) = self.axis(axis) else { return Vec::new() };
            sizes.push(size);
        }
        sizes
    }

    /// The name of the override that is `axis`, or else its value. The overrides that it is
    /// computed from are then pinned.
    fn axis(&mut self, axis: Axis) -> Option<String> {
        if let Axis::Constant(constant) = axis {
            if let Some((name, _)) = self.override_of(constant) {
                return Some(name.clone());
            }
            self.pin_operands(constant);
        }
        Some(axis.size(&self.reader.values)?.to_string())
    }

    fn pin_operands(&mut self, expression: Id) {
        let mut pending = vec![expression];
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            let definition = self.reader.module.get(id);
            if let Some((_, overridable)) = self.override_of(id) {
                overridable.is_pinned = true;
            } else if !definition.is(Op::Constant) && seen.insert(id) {
                pending.extend_from_slice(definition.operands);
            }
        }
    }

    fn override_of(&mut self, constant: Id) -> Option<(&String, &mut Overridable)> {
        let spec_id = self.reader.module.decoration(constant, Decoration::SpecId)?;
        self.interface.overrides.iter_mut().find(|(_, overridable)| overridable.id == Some(spec_id))
    }
}
