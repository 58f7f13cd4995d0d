use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Definition, Interface, Kernel, Layout, SortedMap, SortedSet};
use kernelsmith_testing::declarations::{
    CLANG, KERNELS, debug_ptx, device_code, hipcc, host_code, text,
};
use kernelsmith_testing::nvcc::module_of;
use kernelsmith_testing::vendor::run;

use super::*;
use crate::llvm::Side;

fn is_toolkit(file: &str) -> bool {
    !file.contains("fixtures/")
}

/// The declarations and the kernels.
fn of_nvcc(source: &str) -> (Declarations, Vec<Kernel>) {
    let mut questions = Questions::new(Language::Cuda { device: "__device__" });
    let code = cudafe::read(&device_code("", source, ""), &is_toolkit);
    code.ask_first(&mut questions);
    let declared = questions.settle(|asked| {
        let described = cudafe::read(&device_code("-G", source, asked), &is_toolkit);
        assert!(code.agrees_with(&described));
        Ok(code.typed(&described, &debug_ptx(source, asked)).unwrap())
    });
    let ptx = text(run(&format!("nvcc -ptx -w -arch=sm_90 {source} -o OUT"), ""));
    (declared.unwrap(), module_of(&ptx).kernels)
}

fn of_hipcc(source: &str, side: Side) -> Declarations {
    let mut questions =
        Questions::new(if side == Side::Host { Language::Host } else { Language::Hip });
    let describe = |asked: &str| {
        Ok(llvm::read(&hipcc(source, side == Side::Host, CLANG, asked), side, &is_toolkit))
    };
    let mut declared = questions.settle(describe).unwrap();
    if let Some(checks) = RegisterChecks::of(&declared, &questions) {
        checks.judge(
            &hipcc(source, side == Side::Host, "-S -O1 -nogpulib -w", &checks.text),
            &mut declared,
        );
    }
    declared
}

fn of_gcc() -> Interface {
    let kernels = SortedSet::from(["fill"]);
    let describe = |asked: &str| Ok(dwarf::read(&host_code("-gdwarf-4", asked), &kernels).unwrap());
    let mut questions = Questions::new(Language::Host);
    let mut declared = questions.settle(describe).unwrap();
    let checks = RegisterChecks::of(&declared, &questions).unwrap();
    checks.judge(str::from_utf8(&host_code("-S,-O1", &checks.text)).unwrap(), &mut declared);
    declared.host_interface()
}

/// "size/align field@offset …" for each record.
fn layouts(interface: &Interface) -> SortedMap<&str, String> {
    let layout = |definition: &Definition| {
        let fields = definition.fields().iter().map(|it| match it.bits {
            Some((first, count)) => format!(" {}@{}.{first}:{count}", it.name, it.offset),
            None => format!(" {}@{}", it.name, it.offset),
        });
        let Layout { size, align } = definition.layout();
        format!("{size}/{align}{}", fields.collect::<String>())
    };
    interface.types.iter().map(|(name, it)| (name.as_str(), layout(it))).collect()
}

fn signature(interface: &Interface, kernel: &str) -> String {
    let found =
        interface.kernels.iter().find(|(name, _)| kernelsmith_model::base_name(name) == kernel);
    Interface::signature(found.unwrap().1)
}

#[test]
fn every_compiler_gives_the_awkward_structs_the_same_layouts() {
    let (declared, kernels) = of_nvcc(&format!("{KERNELS}/echo.cu"));
    let all = [
        declared.device_interface(&kernels).unwrap(),
        of_hipcc("echo.cu", Side::Device).device_interface(&kernels).unwrap(),
        of_hipcc("launchers.cu", Side::Host).host_interface(),
        of_gcc(),
    ];
    for (reader, interface) in all.iter().enumerate() {
        let found = layouts(interface);
        for (name, expected) in [
            ("InTail", "8/4 first@0 tag@4 last@5"),
            ("Derived", "32/16 first@0 base_tag@4 tag@8 colour@16"),
            ("Aligned", "64/64 small@0 late@16"),
            ("PackedTo2", "10/2 small@0 wide@2"),
            ("PackedVector", "17/1 small@0 colour@1"),
            ("Either", "12/4 whole@0 parts@0"),
            ("Flags", "4/4 low@0.0:3 high@0.3:7 after@2"),
            ("float4", "16/16 x@0 y@4 z@8 w@12"),
        ] {
            assert_eq!(found[name], expected, "{name} from reader {reader}");
        }
        assert_eq!(interface.types["Narrow"], all[3].types["Narrow"], "reader {reader}");
    }
    let everything = "112/16 shape@0 mode@48 narrow@52 scale@54 images@56 anonymous_0@64 inner@68 huge@80 row@96";
    assert_eq!(layouts(&all[3])["Everything"], everything);
    assert!(all.iter().all(|it| it.types["Everything"] == all[3].types["Everything"]));
}

#[test]
fn bit_fields_with_no_name_are_laid_out_as_each_platform_has_them() {
    let source = "struct Unnamed { char a; int : 3; char b; };
        struct Zero { char a : 1; int : 0; char b; };
        extern \"C\" void take(Unnamed*, Zero*) {}";
    for (target, unnamed, zero) in [
        ("x86_64-linux-gnu", "3/1 a@0 b@2", "5/1 a@0.0:1 b@4"),
        ("aarch64-linux-gnu", "4/4 a@0 b@2", "8/4 a@0.0:1 b@4"),
        ("x86_64-windows-msvc", "12/4 a@0 b@8", "8/4 a@0.0:1 b@4"),
    ] {
        let describe = |asked: &str| {
            let clang = format!("clang --target={target} {CLANG} -x c++ IN -o OUT");
            Ok(llvm::read(&text(run(&clang, [source, asked].concat())), Side::Host, &is_toolkit))
        };
        let interface = Questions::new(Language::Host).settle(describe).unwrap().host_interface();
        let found = layouts(&interface);
        assert_eq!([&found["Unnamed"], &found["Zero"]], [unnamed, zero], "{target}");
    }
}

#[test]
fn a_host_function_is_declared_only_if_rust_can_call_it() {
    for interface in [of_gcc(), of_hipcc("launchers.cu", Side::Host).host_interface()] {
        let declared: Vec<_> = interface.functions.keys().collect();
        assert_eq!(declared, ["add_up", "launch_fill", "swap", "takes_all"]);
        let left_out: Vec<_> = interface.left_out.keys().collect();
        assert_eq!(left_out, ["takes_any", "takes_gapped", "takes_owning"]);
        let launcher = Interface::signature(&interface.functions["launch_fill"].arguments);
        assert!(launcher.starts_with("(y: *mut f32, n: usize, stream: *mut "), "{launcher}");
        assert_eq!(interface.functions["swap"].returns.to_string(), "Mixed");
    }
}

#[test]
fn a_type_that_disagrees_with_the_binary_is_an_error_and_never_a_binding() {
    let (declared, kernels) = of_nvcc(&format!("{KERNELS}/echo.cu"));
    let mut interface = declared.device_interface(&kernels).unwrap();
    let Some(Definition::Struct(record)) = interface.types.get_mut("Everything") else { panic!() };
    record.size = 104;
    let Malformed(why) = verify(&mut interface, &kernels, None).unwrap_err();
    assert!(
        why.contains("`by_value: Everything` has the size 104 by its type, and 112 in the binary"),
        "{why}"
    );
}

#[test]
fn arguments_have_the_names_and_types_of_the_definition_after_macros_and_templates() {
    let (declared, mut kernels) = of_nvcc("fixtures/cuda/signatures.cu");
    let mut interface = declared.device_interface(&kernels).unwrap();
    verify(&mut interface, &kernels, None).unwrap();
    for (kernel, expected) in [
        ("plain", "(views: Views, k: i32)"),
        ("made_first", "(left: Views, k: i32)"),
        ("made_first_too", "(right: Views, k: i32)"),
        ("packed", "(views: Views, rest: i32)"),
        (
            "templated",
            "(two: Two<float, Two<int, float> >, in: *const f32, views: Views, rows: *mut f32, k: u32)",
        ),
        (
            "outer::unnamed",
            "(_: shapes::Size, _: Views, _: u32, step: *mut void, views: Views, size: shapes::Size)",
        ),
    ] {
        assert_eq!(signature(&interface, kernel), expected);
    }
    // Findings name arguments in the same way. These overloads are on one line.
    kernels.retain(|kernel| kernel.base_name() == "twin");
    for kernel in &mut kernels {
        declared.describe(kernel);
    }
    let first = |kernel: &Kernel| kernel.parameters.as_ref().unwrap()[0].name.clone().unwrap();
    assert_eq!(kernels.iter().map(first).collect::<Vec<_>>(), ["a", "b"]);
}
