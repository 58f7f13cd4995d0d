//! Where a variable holds a `bool`. A device may leave any byte there, and Rust allows only 0 and 1.

use kernelsmith_model::{Definition, Interface, Scalar, SortedMap, Type};

use crate::expr::List;
use crate::writer::Writer;

/// The constants that list the `bool`s of a module's structs.
pub(super) struct BoolTables<'a> {
    table: &'a Interface,
    /// The constant of each struct that has any.
    constants: SortedMap<&'a str, String>,
}

impl<'a> BoolTables<'a> {
    /// Writes a constant for each struct in the `variables` that needs one. A union needs none, since
    /// reading its field is `unsafe` anyway.
    pub(super) fn write(code: &mut Writer, variables: &'a Interface, table: &'a Interface) -> Self {
        let mut tables = Self { table, constants: SortedMap::new() };
        let mut types = Vec::new();
        for variable in variables.variables.values() {
            types.push(&variable.ty);
        }
        let used = table.definitions_for(types);
        for name in table.inside_out() {
            let Some(Definition::Struct(record)) = used.get(name) else { continue };
            let mut runs = List::default();
            for field in &record.fields {
                if field.bits.is_none()
                    && let Some(run) = tables.run(&field.ty, field.offset)
                {
                    runs.push(run);
                }
            }
            if !runs.is_empty() {
                let constant = format!("kernelsmith_bools_{}", tables.constants.len());
                code.line(format_args!("const {constant}: &[launch::Bools] = &[{runs}];"));
                tables.constants.insert(name, constant);
            }
        }
        tables
    }

    /// A `&'static [launch::Bools]` for a value of the type `ty`.
    pub(super) fn of(&self, ty: &Type) -> String {
        format!("&[{}]", self.run(ty, 0).unwrap_or_default())
    }

    /// The `launch::Bools` of a value of the type `ty` at `offset`, if that holds any `bool`.
    fn run(&self, mut ty: &Type, offset: u64) -> Option<String> {
        let mut count = 1_u64;
        while let Type::Array(element, length) = ty {
            count = count.saturating_mul(*length);
            ty = element;
        }
        let inner = match ty {
            Type::Scalar(Scalar::Bool) => "&[]",
            Type::Named(name) => self.constants.get(name.as_str())?,
            _ => return None,
        };
        let stride = self.table.layout(ty)?.size;
        Some(format!(
            "launch::Bools {{ offset: {offset}, count: {count}, stride: {stride}, inner: {inner} }}"
        ))
    }
}
