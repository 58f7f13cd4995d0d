//! A shader module's [`Interface`], from which its bindings are generated.

use std::collections::{BTreeMap, BTreeSet};

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Binding, EntryPoint, Interface, Overridable, Scalar};
use spirv::{Decoration, ExecutionModel, Op, SourceLanguage, StorageClass};

use crate::blocks::Blocks;
use crate::entry::{Axis, stage};
use crate::module::Module;
use crate::reach::Reachable;
use crate::words::{Id, Instruction, Words};
use crate::{ModuleReader, conventions, shader};

pub fn interface(bytes: &[u8]) -> Result<Interface, Malformed> {
    let words = Words::new(bytes)?;
    let module = Module::index(&words)?;
    let reader = ModuleReader::new(&module, conventions::of(&module, &[]))?;
    let mut signature = Signature {
        reader: &reader,
        blocks: Blocks::new(&module, &reader.values),
        names: BTreeMap::new(),
        interface: Interface::default(),
    };
    signature.add_variables();
    signature.add_overrides();
    for entry in module.all(Op::EntryPoint) {
        if entry.operand(0) != ExecutionModel::Kernel as u32 {
            signature.add_entry_point(entry);
        }
    }
    signature.interface.remove_unused_types();
    Ok(signature.interface)
}

pub fn is_from_hlsl(bytes: &[u8]) -> Result<bool, Malformed> {
    let words = Words::new(bytes)?;
    let is_hlsl = |source: &Instruction<'_>| source.operand(0) == SourceLanguage::HLSL as u32;
    Ok(Module::index(&words)?.all(Op::Source).any(is_hlsl))
}

/// The names of the members of each struct that is called `name`.
pub fn member_names(bytes: &[u8], name: &str) -> Result<Vec<String>, Malformed> {
    let words = Words::new(bytes)?;
    let module = Module::index(&words)?;
    let mut names = Vec::new();
    for ty in module.globals() {
        if ty.is(Op::TypeStruct) && module.name(ty.id).is_some_and(|it| it == name) {
            let places = (0..).zip(ty.operands);
            names.extend(places.filter_map(|(at, _)| module.member_name(ty.id, at)));
        }
    }
    Ok(names)
}

struct Signature<'a> {
    reader: &'a ModuleReader<'a>,
    blocks: Blocks<'a>,
    /// The name of each variable in the interface. Names in SPIR-V may be missing or repeated.
    names: BTreeMap<Id, String>,
    interface: Interface,
}

impl Signature<'_> {
    fn add_variables(&mut self) {
        let reader = self.reader;
        let module = self.reader.module;
        let mut taken = BTreeSet::new();
        let mut bindings = Vec::new();
        for global in module.globals() {
            let binding = reader.binding(global);
            let is_in = |class| global.operand(0) == class as u32;
            let (ty, fallback) = match (global.op, &binding) {
                (_, Some(it)) => {
                    (reader.descriptor(global).0, format!("binding_{}_{}", it.set, it.binding))
                }
                (Some(Op::Variable), _) if is_in(StorageClass::PushConstant) => {
                    (module.get(module.pointee(global)), "push_constants".to_owned())
                }
                (Some(Op::TypePointer), _) if is_in(StorageClass::PhysicalStorageBuffer) => {
                    let block = module.get(global.operand(1));
                    if module.decoration(block.id, Decoration::Block).is_none() {
                        continue;
                    }
                    (block, "reference".to_owned())
                }
                _ => continue,
            };
            let name = module.name(global.id).or_else(|| module.name(ty.id)).unwrap_or(fallback);
            let name = shader::unused_name(&name, |it| taken.contains(it));
            taken.insert(name.clone());
            if ty.is(Op::TypeStruct) {
                match self.blocks.block(&mut self.interface, &ty, &name) {
                    Ok(ty) => drop(self.interface.blocks.insert(name.clone(), ty)),
                    Err(why) => drop(self.interface.left_out.insert(name.clone(), why)),
                }
            }
            bindings.extend(binding.map(|it| Binding { name: Some(name.clone()), ..it }));
            self.names.insert(global.id, name);
        }
        shader::combine_samplers(&mut bindings);
        let named = shader::descriptors(bindings)
            .into_iter()
            .filter_map(|mut it| Some((it.name.take()?, it)));
        self.interface.resources = named.collect();
    }

    fn add_overrides(&mut self) {
        let overrides = &mut self.interface.overrides;
        for constant in self.reader.specialization_constants() {
            let name = constant.name.unwrap_or_else(|| format!("constant_{}", constant.id));
            let name = shader::unused_name(&name, |it| overrides.contains_key(it));
            let Some(scalar) = Scalar::named(&constant.scalar) else {
                let why = format!("Rust has no `{}`", constant.scalar);
                self.interface.left_out.insert(name, why);
                continue;
            };
            let id = Some(constant.id);
            let value = Some(constant.default);
            overrides.insert(
                name,
                Overridable { id, scalar, value, is_computed: false, is_pinned: false },
            );
        }
    }

    fn add_entry_point(&mut self, entry: &Instruction<'_>) {
        let reader = self.reader;
        let name = entry.string(2);
        let reach = Reachable::from(reader.module, entry.operand(1));
        let used: BTreeSet<_> = reach.variables().filter_map(|it| self.names.get(&it.id)).collect();
        let resources = self.interface.resources.iter().filter(|(name, binding)| {
            used.contains(name) || binding.aliases.iter().any(|alias| used.contains(alias))
        });
        let push_constants = reach.variables_in(StorageClass::PushConstant).find_map(|variable| {
            let range = reader.push_constants(&variable);
            Some((self.names.get(&variable.id)?.clone(), range.offset, range.offset + range.size?))
        });
        let mut described = EntryPoint {
            stage: stage(entry.operand(0)),
            resources: resources.map(|(name, _)| name.clone()).collect(),
            push_constants,
            ..EntryPoint::default()
        };
        let axes: Option<_> = reader.axes(entry).into_iter().map(|axis| self.axis(axis)).collect();
        described.workgroup_size = axes.unwrap_or_default();
        let inputs = reader.vertex_inputs(entry);
        let vertex_name = shader::input_name(&name);
        if inputs.is_incomplete {
            let why = "an input is no scalar, vector or matrix, nor an array of those".to_owned();
            self.interface.left_out.insert(vertex_name, why);
        } else if !inputs.variables.is_empty() {
            match shader::packed_vertex(&mut self.interface, &vertex_name, &inputs.variables) {
                Ok(buffer) => described.vertex_buffers.push(buffer),
                Err(why) => drop(self.interface.left_out.insert(vertex_name, why)),
            }
        }
        // SPIR-V lets entry points of different stages share a name.
        if self.interface.entry_points.contains_key(&name) {
            let why = "another stage has an entry point of this name".to_owned();
            self.interface.left_out.insert(format!("{name} ({})", described.stage), why);
        } else {
            self.interface.entry_points.insert(name, described);
        }
    }

    /// The name of the constant that is `axis`, or else its value. The constants that it is
    /// computed from are then pinned.
    fn axis(&mut self, axis: Axis) -> Option<String> {
        let module = self.reader.module;
        if let Axis::Constant(whole) = axis {
            let mut pending = vec![whole];
            let mut seen = BTreeSet::new();
            while let Some(part) = pending.pop() {
                let id = module.decoration(part, Decoration::SpecId);
                let mut overrides = self.interface.overrides.iter_mut();
                match overrides.find(|(_, it)| it.id == id) {
                    Some((name, _)) if part == whole => return Some(name.clone()),
                    Some((_, constant)) => constant.is_pinned = true,
                    None if module.get(part).is(Op::Constant) || !seen.insert(part) => {}
                    None => pending.extend(module.get(part).operands),
                }
            }
        }
        self.reader.size(axis).map(|size| size.to_string())
    }
}
