//! What each module declares and imports under the shader's conditions, whether or not it is used.

use std::collections::HashMap;
use std::rc::Rc;

use wesl::ModulePath;
use wesl::syntax::{
    Attribute, AttributeNode, BinaryOperator, Expression, GlobalDeclaration, ImportContent,
    LiteralExpression, PathOrigin, TranslationUnit,
};

use super::conditions::{self, Reach};
use super::modules::Modules;
use super::print::name_of;
use crate::tokens::STAGES;

/// How many imports or constants are followed. It ends a cycle, which the linker or naga reports.
const MAX_STEPS: u32 = 16;

pub(super) struct Outlines<'m> {
    modules: &'m Modules<'m>,
    /// `None` for a module that is missing or does not parse. That is an error only if it is used.
    known: HashMap<ModulePath, Option<Rc<Outline>>>,
}

pub(super) struct Outline {
    path: ModulePath,
    pub(super) file: String,
    pub(super) declarations: Vec<GlobalDeclaration>,
    pub(super) imports: Vec<Import>,
}

pub(super) struct Import {
    pub(super) local_name: String,
    module: ModulePath,
    name: String,
}

/// A declaration in its module.
pub(super) struct Item {
    pub(super) outline: Rc<Outline>,
    index: usize,
}

/// Where a resource is bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot {
    pub(super) group: i64,
    binding: i64,
}

impl<'m> Outlines<'m> {
    pub(super) fn new(modules: &'m Modules<'m>) -> Self {
        Self { modules, known: HashMap::new() }
    }

    pub(super) fn of(&mut self, path: &ModulePath) -> Option<Rc<Outline>> {
        if !self.known.contains_key(path) {
            self.known.insert(path.clone(), Outline::load(path, self.modules).map(Rc::new));
        }
        self.known[path].clone()
    }

    /// What `name` stands for in a module.
    pub(super) fn find(&mut self, mut outline: Rc<Outline>, name: &str) -> Option<Item> {
        let mut name = name.to_owned();
        for _ in 0..MAX_STEPS {
            for (index, declaration) in outline.declarations.iter().enumerate() {
                if name_of(declaration).is_some_and(|own| *own.name() == name) {
                    return Some(Item { outline, index });
                }
            }
            let import = outline.import(&name)?;
            // That is a module, and its parent is the package's folder.
            if import.module.origin == PathOrigin::Absolute && import.module.components.is_empty() {
                return None;
            }
            name.clone_from(&import.name);
            outline = self.of(&import.module)?;
        }
        None
    }

    /// `None` for what is no resource, or has numbers that we cannot work out.
    pub(super) fn slot(
        &mut self,
        outline: &Rc<Outline>,
        declaration: &GlobalDeclaration,
    ) -> Option<Slot> {
        let GlobalDeclaration::Declaration(variable) = declaration else { return None };
        let mut group = None;
        let mut binding = None;
        for attribute in &variable.attributes {
            match attribute.node() {
                Attribute::Group(number) => group = self.number(outline, number, MAX_STEPS),
                Attribute::Binding(number) => binding = self.number(outline, number, MAX_STEPS),
                _ => {}
            }
        }
        Some(Slot { group: group?, binding: binding? })
    }

    fn number(&mut self, outline: &Rc<Outline>, value: &Expression, steps: u32) -> Option<i64> {
        let steps = steps.checked_sub(1)?;
        match value {
            Expression::Literal(LiteralExpression::AbstractInt(number)) => Some(*number),
            Expression::Literal(LiteralExpression::I32(number)) => Some((*number).into()),
            Expression::Literal(LiteralExpression::U32(number)) => Some((*number).into()),
            Expression::Parenthesized(inner) => self.number(outline, &inner.expression, steps),
            Expression::FunctionCall(call) if matches!(&**call.ty.ident.name(), "u32" | "i32") => {
                self.number(outline, call.arguments.first()?, steps)
            }
            Expression::Binary(binary) => {
                let left = self.number(outline, &binary.left, steps)?;
                let right = self.number(outline, &binary.right, steps)?;
                match binary.operator {
                    BinaryOperator::Addition => left.checked_add(right),
                    BinaryOperator::Subtraction => left.checked_sub(right),
                    BinaryOperator::Multiplication => left.checked_mul(right),
                    _ => None,
                }
            }
            Expression::TypeOrIdentifier(name) => {
                let module = match &name.path {
                    Some(path) => self.of(&outline.resolve(path))?,
                    None => Rc::clone(outline),
                };
                let item = self.find(module, &name.ident.name())?;
                let GlobalDeclaration::Declaration(constant) = item.declaration() else {
                    return None;
                };
                self.number(&item.outline, constant.initializer.as_ref()?, steps)
            }
            _ => None,
        }
    }
}

impl Outline {
    fn load(path: &ModulePath, modules: &Modules<'_>) -> Option<Self> {
        let (file, text) = modules.load(path).ok()?;
        let text = conditions::decided(&text, modules.defines(), Reach::All);
        let syntax: TranslationUnit = text.parse().ok()?;
        let mut outline =
            Self { path: path.clone(), file, declarations: Vec::new(), imports: Vec::new() };
        for import in &syntax.imports {
            if !is_off(&import.attributes) {
                let module = import.path.as_ref().map(|written| path.join_path(written));
                outline.add_imports(module.as_ref(), &import.content);
            }
        }
        for declaration in syntax.global_declarations {
            let attributes = match declaration.node() {
                GlobalDeclaration::Declaration(variable) => &variable.attributes,
                GlobalDeclaration::Function(function) => &function.attributes,
                _ => continue,
            };
            if !is_off(attributes) {
                outline.declarations.push(declaration.into_inner());
            }
        }
        Some(outline)
    }

    /// There is no `module` at the top of `import {a::b, c::d};`.
    fn add_imports(&mut self, module: Option<&ModulePath>, content: &ImportContent) {
        match (content, module) {
            (ImportContent::Item(_), None) => {}
            (ImportContent::Item(item), Some(module)) => self.imports.push(Import {
                local_name: item.rename.as_ref().unwrap_or(&item.ident).to_string(),
                module: module.clone(),
                name: item.ident.to_string(),
            }),
            (ImportContent::Collection(imports), _) => {
                for import in imports {
                    let inner = match (module, import.path.as_slice()) {
                        (Some(module), path) => module.clone().join(path.to_vec()),
                        (None, [package, path @ ..]) => {
                            ModulePath::new(PathOrigin::Package(package.clone()), path.to_vec())
                        }
                        (None, []) => continue,
                    };
                    self.add_imports(Some(&inner), &import.content);
                }
            }
        }
    }

    fn import(&self, local_name: &str) -> Option<&Import> {
        self.imports.iter().find(|import| import.local_name == local_name)
    }

    /// The module of a path in an expression. It may start with the name of an imported module.
    fn resolve(&self, path: &ModulePath) -> ModulePath {
        if let PathOrigin::Package(first) = &path.origin
            && let Some(import) = self.import(first)
        {
            return import.module.clone().join([import.name.clone()]).join(path.components.clone());
        }
        self.path.join_path(path)
    }
}

impl Item {
    pub(super) fn declaration(&self) -> &GlobalDeclaration {
        &self.outline.declarations[self.index]
    }

    pub(super) fn is_entry_point(&self) -> bool {
        let GlobalDeclaration::Function(function) = self.declaration() else { return false };
        function.attributes.iter().any(|attribute| match attribute.node() {
            Attribute::Compute | Attribute::Vertex | Attribute::Fragment => true,
            Attribute::Custom(custom) => STAGES.contains(&custom.name.as_str()),
            _ => false,
        })
    }
}

/// With all conditions decided, only `@if(false)` is left.
fn is_off(attributes: &[AttributeNode]) -> bool {
    attributes.iter().any(|attribute| matches!(attribute.node(), Attribute::If(_)))
}
