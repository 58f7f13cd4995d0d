//! What the declarations add to the kernels that are read from a binary.

use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Error, ErrorCode, Kernel, Result, SortedMap};

use crate::graph::{Declarations, Function};

impl Declarations {
    /// The symbol of a kernel with internal linkage may differ between two runs of a compiler.
    pub(crate) fn function_of(&self, kernel: &Kernel) -> Option<&Function> {
        if let Some(function) = self.functions.get(&kernel.symbol) {
            return Some(function);
        }
        let name = kernel.instance_of.as_ref().unwrap_or(&kernel.name);
        for (symbol, function) in &self.functions {
            if demangle(symbol) == *name {
                return Some(function);
            }
        }
        None
    }

    /// The kernels of a device's declarations, with their names alone.
    pub fn kernels(&self) -> Vec<Kernel> {
        let mut kernels = Vec::new();
        for symbol in self.functions.keys() {
            kernels.push(Kernel::named(demangle(symbol), symbol));
        }
        kernels
    }

    /// Gives `kernel` the names of its parameters, and its location if it has none.
    pub fn describe(&self, kernel: &mut Kernel) {
        let Some(function) = self.function_of(kernel) else { return };
        if let Some(parameters) = &mut kernel.parameters
            && parameters.len() == function.parameters.len()
        {
            for (index, declared) in function.parameters.iter().enumerate() {
                parameters[index].name.clone_from(&declared.name);
            }
        }
        if kernel.location.is_none() {
            kernel.location.clone_from(&function.location);
        }
    }

    /// Gives each kernel that `instantiate` asked for its short name. `origin` is the source.
    pub fn name_instances(
        &self,
        origin: &str,
        instantiate: &SortedMap<String, String>,
        kernels: &mut [Kernel],
    ) -> Result<()> {
        for name in instantiate.keys() {
            if let Err(why) = self.name_instance(name, kernels) {
                let title = format!("{origin}: `instantiate.{name}` {why}");
                return Err(Error::new(ErrorCode::InvalidConfig, title));
            }
        }
        Ok(())
    }

    /// An error is a clause that says what is wrong with the instance.
    fn name_instance(&self, name: &str, kernels: &mut [Kernel]) -> Result<(), String> {
        let symbol = self.instances.get(name);
        let mut instance = None;
        for kernel in kernels {
            if Some(&kernel.symbol) == symbol {
                instance.get_or_insert(kernel);
            } else if kernel.name == name {
                return Err("has the name of another kernel".into());
            }
        }
        let Some(kernel) = instance else { return Err("is no kernel".into()) };
        if kernel.instance_of.is_some() {
            return Err(format!("is the same kernel as `{}`", kernel.name));
        }
        kernel.instance_of = Some(std::mem::replace(&mut kernel.name, name.to_owned()));
        Ok(())
    }
}
