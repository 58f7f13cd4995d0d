//! What the SPIR-V reader needs to know about SYCL.

use kernelsmith_spirv::Conventions;
use spirv::SourceLanguage;

/// The languages other than OpenCL C whose kernels compile to SPIR-V.
pub(crate) const LANGUAGES: &[Conventions] = &[SYCL];

const SYCL: Conventions = Conventions {
    sources: &[SourceLanguage::OpenCL_CPP, SourceLanguage::SYCL],
    cure: "capture the pointer itself instead of what holds it, or access it through \
           `sycl::address_space_cast<sycl::access::address_space::global_space, \
           sycl::access::decorated::yes>(p)`",
    argument_prefix: "_arg_",
    // SYCL generates kernels to round ranges up and to reduce. They hold the author's lambda in a
    // struct, which makes every pointer that the lambda captures generic.
    library_namespace: Some("sycl::_V1::detail::"),
    library_folder: Some("/include/sycl/"),
    is_webgpu: false,
};

#[cfg(test)]
mod tests {
    use kernelsmith_model::{Kernel, Target};
    use kernelsmith_spirv::read_in;
    use kernelsmith_testing::vendor::run;

    use super::LANGUAGES;

    const ICPX: &str = "icpx -fsycl -fsycl-device-only -fsycl-device-obj=spirv -O2";

    fn compile(arguments: &str) -> Vec<Kernel> {
        let made = run(&format!("{ICPX} {arguments}"), "");
        read_in(&made.file, Target::Spirv64, LANGUAGES).unwrap().kernels
    }

    fn kernel<'a>(kernels: &'a [Kernel], name: &str) -> &'a Kernel {
        kernels.iter().find(|kernel| kernel.name == name).unwrap()
    }

    fn flagged(kernels: &[Kernel]) -> Vec<&str> {
        let flagged = kernels.iter().filter(|kernel| kernel.unexcused_sites().next().is_some());
        flagged.map(|kernel| &*kernel.name).collect()
    }

    #[test]
    fn a_wrapped_usm_pointer_is_flagged_and_its_fixed_forms_pass() {
        let kernels = compile("-o OUT fixtures/sycl/usm.sycl.cpp");
        assert_eq!(kernels.len(), 6);
        assert_eq!(flagged(&kernels), ["PointerToPointer", "Wrapped"]);
        let wrapped = kernel(&kernels, "Wrapped");
        assert_eq!((&*wrapped.symbol, wrapped.parameter_bytes), ("_ZTS7Wrapped", Some(16)));
        assert_eq!(wrapped.generic_sites[0].argument, Some(0));
        assert!(wrapped.generic_sites[0].cure.as_ref().unwrap().contains("address_space_cast"));
    }

    #[test]
    fn of_a_lambdas_captures_the_pointer_is_named_and_not_a_number() {
        for flags in ["-fno-discard-value-names", "-fno-discard-value-names -g"] {
            let kernels = compile(&format!("{flags} -o OUT fixtures/sycl/captures.sycl.cpp"));
            assert_eq!(flagged(&kernels), ["out", "rows", "view"]);
            for kernel in &kernels {
                for site in kernel.unexcused_sites() {
                    let blamed =
                        &kernel.parameters.as_ref().unwrap()[site.argument.unwrap() as usize];
                    assert_eq!(blamed.name.as_ref(), Some(&kernel.name), "{flags}");
                }
            }
        }
    }

    #[test]
    fn sycls_own_library_raises_no_alarm_and_its_debug_lines_are_read() {
        let kernels = compile("-g -o OUT fixtures/sycl/library_calls.sycl.cpp");
        assert_eq!(flagged(&kernels), ["BadArray", "BadAtomic"]);
        let site = &kernel(&kernels, "BadArray").generic_sites[0];
        assert_eq!((site.location.as_ref().unwrap().line, site.argument), (38, Some(0)));
    }
}
