//! The backends that the Cargo features enable.

use kernelsmith_backend::Backends;

pub(crate) const BACKENDS: Backends = Backends {
    drivers: &[
        #[cfg(feature = "cuda")]
        &kernelsmith_cuda::DRIVER,
        #[cfg(feature = "hip")]
        &kernelsmith_hip::DRIVER,
        #[cfg(feature = "spirv")]
        &kernelsmith_khronos::opencl::DRIVER,
        #[cfg(feature = "spirv")]
        &kernelsmith_khronos::sycl::DRIVER,
        #[cfg(feature = "spirv")]
        &kernelsmith_khronos::vulkan::DRIVER,
        #[cfg(feature = "wgsl")]
        &kernelsmith_wgsl::DRIVER,
        #[cfg(feature = "metal")]
        &kernelsmith_metal::DRIVER,
    ],
    has_wesl: cfg!(feature = "wesl"),
};

#[cfg(all(
    test,
    feature = "cuda",
    feature = "hip",
    feature = "metal",
    feature = "spirv",
    feature = "wgsl"
))]
mod tests {
    use kernelsmith_compile::export::INCLUDE_PATHS;
    use kernelsmith_context::variables::VARIABLES;
    use kernelsmith_context::{Role, Variable};
    use kernelsmith_model::{Backend, SortedSet};

    use super::*;

    #[test]
    fn an_export_knows_which_variables_list_folders_without_their_backend() {
        for driver in BACKENDS.drivers {
            for variable in driver.variables {
                let is_listed = INCLUDE_PATHS.contains(&&*variable.name);
                assert_eq!(is_listed, variable.role == Role::IncludePath, "{variable}");
            }
        }
    }

    #[test]
    fn the_manual_lists_every_variable_and_no_other_with_its_values_default_and_effect() {
        let mut in_code: SortedSet<_> = VARIABLES.iter().map(Variable::to_string).collect();
        for &backend in Backend::ALL {
            let own = BACKENDS.driver(backend).unwrap().variables;
            in_code
                .extend(own.iter().chain([&Variable::targets(backend)]).map(Variable::to_string));
        }
        for name in ["AR", "CC", "CXX", "CFLAGS", "CXXFLAGS"] {
            let spellings = ["NAME_<target>", "HOST_NAME", "TARGET_NAME", "NAME"];
            in_code.extend(spellings.map(|spelling| spelling.replace("NAME", name)));
        }
        in_code.extend(["DEP_<links>_INCLUDE", "DEP_<links>_ROOT"].map(String::from));
        in_code.extend(["CARGO_FEATURE_<name>", "KERNELSMITH_DEP_<name>"].map(String::from));

        let mut in_manual = SortedSet::new();
        for row in
            include_str!("../docs/variables.md").lines().filter(|line| line.starts_with("| `"))
        {
            let cells: Vec<_> = row.trim_matches('|').split('|').map(str::trim).collect();
            assert!(cells.len() == 4 && !cells.contains(&""), "{row}");
            in_manual.extend(cells[0].split(", ").map(|name| name.trim_matches('`').to_owned()));
        }
        assert_eq!(in_code, in_manual);
    }
}
