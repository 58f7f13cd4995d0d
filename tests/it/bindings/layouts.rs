//! Layouts against the compilers' own: of seeded random structs, and of those that are easy to get wrong.

use std::collections::BTreeMap;
use std::fmt::Write;

use kernelsmith::interface::{Field, Interface, Type};

use super::records::{FOR_DEVICES, Header, Kind, Record};
use super::{check, interface};
use crate::support::{Project, seeds};

const COUNT: usize = 60;

/// The fields of a record by name, with those of its anonymous members.
pub(super) fn fields_of(interface: &Interface, name: &str) -> BTreeMap<String, Field> {
    let mut all = BTreeMap::new();
    for field in &interface.types[name].record().unwrap().fields {
        match (&field.ty, field.name.split_once("anonymous_")) {
            (Type::Named(inner), Some((owner, _))) => {
                // The parts of an overlapped field are not the record's own, as those of a base are.
                let prefix = if owner.starts_with('f') { owner } else { "" };
                for (name, mut inner) in fields_of(interface, inner) {
                    inner.offset += field.offset;
                    all.insert(format!("{prefix}{name}"), inner);
                }
            }
            _ => drop(all.insert(field.name.clone(), field.clone())),
        }
    }
    all
}

/// A kernel that links only if the device's code has the record as `interface` says: the optimiser
/// removes each call of an undefined function whose condition is false.
fn witness(record: &Record, interface: &Interface) -> String {
    let name = &record.name;
    let found = interface.types[name].record().unwrap();
    let mut claims = vec![
        ("size".to_owned(), format!("(char*)(p + 1) - (char*)p == {}", found.size)),
        ("align".to_owned(), format!("alignof({name}) == {}", found.align)),
    ];
    let mut body = String::new();
    let fields = fields_of(interface, name);
    for field in &record.fields {
        let own = &field.name;
        let Some(found) = fields.get(own) else {
            // An empty record has no field, and one that is overlapped has its own in its place.
            let Kind::Record(inner) = &field.kind else { panic!("{name} lacks {own}") };
            let inner = &interface.types.get(inner).and_then(|it| it.record());
            let is_empty = inner.is_none_or(|it| it.fields.is_empty());
            let has_parts = fields.keys().any(|it| it.starts_with(&format!("{own}_")));
            assert!(is_empty || has_parts, "{name} lacks {own}");
            continue;
        };
        let offset = found.offset;
        if field.kind != Kind::BitField {
            claims.push((own.clone(), format!("(char*)&p->{own} - (char*)p == {offset}")));
            continue;
        }
        let whole = || match &found.ty {
            Type::Scalar(scalar) => (0, 8 * scalar.size()),
            _ => (0, 8),
        };
        let (first, count) = found.bits.unwrap_or_else(whole);
        let size = interface.types[name].record().unwrap().size;
        writeln!(
            body,
            "alignas({name}) unsigned char {own}[{size}] = {{}}; \
             (({name}*){own})->{own} = (decltype(p->{own}))-1;"
        )
        .unwrap();
        let bytes = (((1_u128 << count) - 1) << first).to_le_bytes();
        let set = (offset..).zip(bytes).filter(|(_, byte)| *byte != 0);
        let set: Vec<_> = set.map(|(at, byte)| format!("{own}[{at}] == {byte}")).collect();
        claims.push((own.clone(), set.join(" && ")));
    }
    let mut declarations = String::new();
    for (what, claim) in claims {
        writeln!(declarations, "extern \"C\" __device__ void wrong_{name}_{what}();").unwrap();
        writeln!(body, "if (!({claim})) wrong_{name}_{what}();").unwrap();
    }
    format!("{declarations}extern \"C\" __global__ void check_{name}({name}* p) {{\n{body}}}\n")
}

/// Builds a kernel and a host function for each record, with the backend of this `extension`.
fn agree(extension: &str, table: &str, seed: u64) {
    let project = Project::new();
    let header = Header::new(seed, COUNT, FOR_DEVICES);
    let include = "#include \"records.h\"\n";
    let mut kernels = include.to_owned();
    let mut functions = include.to_owned();
    for (at, Record { name, is_virtual, fields, .. }) in header.records.iter().enumerate() {
        // nvcc takes no value that has a vtable, or that has no data.
        let has_number = fields.iter().any(|field| !matches!(field.kind, Kind::Record(_)));
        let pointer = if *is_virtual || !has_number || at % 3 == 0 { "*" } else { "" };
        writeln!(kernels, "extern \"C\" __global__ void take_{name}({name}{pointer}, char) {{}}")
            .unwrap();
        writeln!(functions, "extern \"C\" void host_{name}(const {name}*) {{}}").unwrap();
    }
    let settings = format!("{table}\nflags = ['-w']\n[lints]\nparameter-size = 'allow'\n");
    let linked = "[[source]]\nfiles = ['kernels/host.*']\nlink = true\n";
    project
        .write("kernelsmith.toml", format!("bindings = true\n{settings}{linked}"))
        .write("kernels/records.h", &header.text)
        .write(&format!("kernels/device.{extension}"), kernels)
        .write(&format!("kernels/host.{extension}"), functions);
    let built = project.build().try_run();
    if let Err(error) = &built
        && error.to_string().contains("internal error during structure layout")
        && !error.to_string().contains("for `bindings`")
    {
        const STEP: u64 = 1 << 32;
        assert!(seed < 3 * STEP, "seed {seed}: {error}");
        println!("seed {seed}: nvcc fails on the module itself, so another seed stands in");
        return agree(extension, table, seed + STEP);
    }
    let report = built.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    let device = interface(&report, "device");
    let host = interface(&report, "host");

    let mut witnesses = include.to_owned();
    let mut same_types = String::new();
    let mut typed = 0;
    for record @ Record { name, .. } in &header.records {
        if !device.types.contains_key(name) {
            let why = device.left_out.get(name).or(device.left_out.get(&format!("take_{name}")));
            assert!(why.is_some(), "seed {seed}: {name} is missing, with no word");
            continue;
        }
        typed += 1;
        witnesses += &witness(record, device);
        if has_same_definitions(name, device, host) {
            writeln!(same_types, "const _: fn(device::{name}) -> host::{name} = |it| it;").unwrap();
        }
    }
    let shared = same_types.lines().count();
    println!("seed {seed}: {typed} of {COUNT} have a type, and {shared} have the host's");
    assert!(typed > COUNT / 2 && shared > COUNT / 4, "seed {seed}: {:#?}", device.left_out);

    project
        .write(&format!("truth/device.{extension}"), witnesses)
        .write("truth/records.h", &header.text)
        .write("truth.toml", format!("{settings}undefined-symbol = 'deny'"));
    let truth = project.builder().name("truth").dir("truth").policy_file("truth.toml").try_run();
    let truth = truth.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert_eq!(truth.modules[0].images[0].kernels.len(), typed);
    let backend = report.modules[0].backend;
    let code = format!("use kernels::{backend}::{{device, host}};\n{same_types}");
    super::compile(&project, "#![no_std]", &code, "lib");
}

/// GCC and nvcc's device side differ on some packed structs, which then stay two types.
fn has_same_definitions(name: &str, device: &Interface, host: &Interface) -> bool {
    let Some(definition) = device.types.get(name) else { return true };
    let fields = definition.record().map_or(&[][..], |record| &record.fields);
    let is_same =
        |field: &Field| has_same_definitions(&field.ty.element().to_string(), device, host);
    host.types.get(name) == Some(definition) && fields.iter().all(is_same)
}

#[test]
fn random_structs_agree_with_nvcc() {
    seeds().for_each(|seed| agree("cu", "[cuda]\ntargets = ['sm_90']", seed));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn random_structs_agree_with_hipcc_as_well() {
    seeds().for_each(|seed| agree("hip", "[hip]\ntargets = ['gfx90a']", seed));
}

#[test]
#[ignore = "slow: scripts/slow"]
fn structs_of_one_name_that_differ_stay_apart_and_a_pointee_that_is_only_declared_is_completed() {
    let project = Project::new();
    project
        .policy("bindings = true\n[[source]]\nfiles = ['kernels/v.cu']\nvariants = { T = ['float', 'int'] }\n")
        .write("kernels/item.h", "struct Item;\nstruct List { Item* items; List* next; };\n")
        .write("kernels/reads.cu", "#include \"item.h\"\nstruct Item { int id; };\nextern \"C\" __global__ void k(List list) { list.items->id = 1; }")
        .write("kernels/passes.cu", "#include \"item.h\"\nextern \"C\" __global__ void k(List list, Item** out) { *out = list.items; }")
        .write("kernels/v.cu", "struct Item { T id; };\nnamespace a { struct P { int x; }; }\nnamespace b { struct P { char x; }; }\n\
                                extern \"C\" __global__ void k(Item, a::P, b::P) {}");
    let report = project.passes();
    assert!(!interface(&report, "passes").types.contains_key("Item"));
    check(
        &project,
        "use kernels::cuda::{passes, reads, v};
        const _: fn(passes::List) -> reads::List = |list| list;
        const _: fn(passes::List) -> *mut reads::Item = |list| list.items;
        const _: (f32, i32) = (v::float::Item { id: 1.0 }.id, v::int::Item { id: 1 }.id);
        const _: fn(v::float::a_P, v::int::b_P) -> (v::int::a_P, core::ffi::c_char) = |a, b| (a, b.x);",
    );
}

#[test]
fn a_struct_that_nvcc_lays_out_in_two_ways_gets_no_type() {
    let project = Project::new();
    project.policy("bindings = true").write(
        "kernels/k.cu",
        "struct Byte { char c; };\nstruct Base : Byte { long long wide; float last; };
        #pragma pack(4)\nstruct Packed : Base { short tail; };\n#pragma pack()
        extern \"C\" __global__ void by_value(Packed it, int* out) { *out = it.tail; }
        extern \"C\" __global__ void by_pointer(Packed* it, int* out) { *out = it->tail; }",
    );
    // The host's compiler has a layout for it, which the device does not share.
    let host = project.read("kernels/k.cu").split("extern").next().unwrap().to_owned();
    project
        .write("kernels/host.cu", host + "extern \"C\" void take(Packed*) {}")
        .policy("bindings = true\n[[source]]\nfiles = ['kernels/host.cu']\nlink = true");
    let report = project.passes();
    super::compile(
        &project,
        "#![no_std]",
        "const _: fn(kernels::cuda::k::arguments::ByPointer) -> *mut core::ffi::c_void = |block| block.it;
        const _: usize = size_of::<kernels::cuda::host::Packed>();",
        "lib",
    );
    let found = interface(&report, "k");
    assert!(found.left_out["by_value"].contains("differently for the host and the device"));
    assert_eq!(found.left_out["Packed"], found.left_out["by_value"]);
    assert!(found.kernels.contains_key("by_pointer") && !found.types.contains_key("Packed"));
}

#[test]
fn nvcc_packs_a_bit_field_with_no_width_and_not_a_member_with_its_own_alignment() {
    let project = Project::new();
    project.policy("bindings = true").write(
        "kernels/k.cu",
        "#pragma pack(2)\nstruct S { char c; int packed; int aligned __attribute__((aligned(16))); char d; long long : 0; char e; };
        #pragma pack()\nextern \"C\" __global__ void k(char, S) {}",
    );
    let fields = fields_of(interface(&project.passes(), "k"), "S");
    assert_eq!(["packed", "aligned", "e"].map(|name| fields[name].offset), [2, 16, 22]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_kernel_is_left_out_if_hipcc_passes_an_argument_elsewhere_than_its_type_says() {
    let project = Project::new();
    project.policy("bindings = true\n[hip]\ntargets = ['gfx90a']").write(
        "kernels/k.hip",
        "#include <hip/hip_runtime.h>\nstruct __attribute__((packed)) One { double only; };
        extern \"C\" __global__ void k(char c, One one) {}",
    );
    let report = project.passes();
    assert!(interface(&report, "k").left_out["k"].contains("at offset 8, and its type says 1"));
}
