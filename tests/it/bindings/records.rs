//! Random C++ structs and unions.

use std::fmt::Write;
use std::ops::Range;

use fastrand::Rng;

const PRELUDE: &str = "#include <stddef.h>
#ifdef __HIP__
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#else
#include <cuda_fp16.h>
#endif
enum Plain { P0, P1 = -7 };
enum __attribute__((packed)) Tiny { T0, T1 };
enum __attribute__((packed)) Middling { M0 = -300 };
enum class Byte : unsigned char { B0 = 200 };
enum Short : short { S0 = -2 };
enum class Long : long long { L0 = 1ll << 40 };
struct Nothing {};
struct Void : Nothing {};
struct alignas(4) Hollow {};
typedef short Spaced __attribute__((aligned(8)));
typedef float Native __attribute__((vector_size(8)));
";

const EMPTY: &[&str] = &["Nothing", "Void", "Hollow"];
const INTEGERS: &[(&str, u32)] =
    &[("unsigned char", 8), ("short", 16), ("unsigned", 32), ("long long", 64), ("Tiny", 8)];

/// What the records are made of.
pub(super) struct Mix {
    pub(super) numbers: &'static [&'static str],
    members: Range<usize>,
    /// The most members that a record holds, at any depth.
    weight: usize,
}

/// Records for kernels, which take at most 4 KiB.
pub(super) const FOR_DEVICES: Mix = Mix {
    numbers: &[
        "bool",
        "char",
        "signed char",
        "unsigned short",
        "int",
        "unsigned",
        "long",
        "unsigned long long",
        "size_t",
        "float",
        "double",
        "__half",
        "__half2",
        "__int128",
        "Plain",
        "Tiny",
        "Middling",
        "Byte",
        "Short",
        "Long",
        "char3",
        "uchar4",
        "short2",
        "int2",
        "float3",
        "float4",
        "double2",
        "const float*",
        "void*",
    ],
    members: 1..6,
    weight: 22,
};

/// Records that are mostly small enough for registers.
pub(super) const FOR_CALLS: Mix = Mix {
    numbers: &[
        "float",
        "float",
        "float",
        "float",
        "float",
        "double",
        "double",
        "double",
        "char",
        "short",
        "int",
        "unsigned long",
        "void*",
        "Tiny",
        "Long",
        "float2",
        "int4",
        "__half",
        "_Float16",
        "Native",
        "__int128",
    ],
    members: 1..4,
    weight: 6,
};

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent traits")]
pub(super) struct Record {
    pub(super) name: String,
    /// Its public fields: its own, its bases', and those of its anonymous members.
    pub(super) fields: Vec<Field>,
    /// It has a vtable, or holds something that has.
    pub(super) is_virtual: bool,
    /// The records among its bases, at any depth.
    bases: Vec<usize>,
    is_union: bool,
    /// Its last member has `no_unique_address`. With such a base, nvcc 13.0 can use up all memory.
    ends_in_overlap: bool,
    /// It has a constructor or a vtable, here or in a member, which a union's member may not.
    is_constructed: bool,
    weight: usize,
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) kind: Kind,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    /// A number or an array of them.
    Plain,
    BitField,
    /// A record of this name, or an array of them.
    Record(String),
}

pub(super) struct Header {
    pub(super) text: String,
    pub(super) records: Vec<Record>,
    mix: Mix,
    rng: Rng,
    names: usize,
}

impl Header {
    pub(super) fn new(seed: u64, count: usize, mix: Mix) -> Self {
        let rng = Rng::with_seed(seed);
        let mut header = Self { text: PRELUDE.to_owned(), records: Vec::new(), mix, rng, names: 0 };
        for _ in 0..count {
            header.add_record();
        }
        header
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn aligned(&mut self) -> String {
        format!(" __attribute__((aligned({})))", 1 << self.rng.u32(..6))
    }

    fn add_record(&mut self) {
        let name = format!("R{}", self.records.len());
        let mut record =
            Record { name: name.clone(), is_union: self.one_in(6), ..Record::default() };
        let bases = if record.is_union { String::new() } else { self.bases(&mut record) };
        let mut body = String::new();
        for _ in 0..self.rng.usize(self.mix.members.clone()) {
            let member = self.member(&mut record);
            record.ends_in_overlap = member.contains("no_unique_address");
            body += &member;
        }
        if !record.is_union {
            body += &self.class_features(&mut record);
        }
        let attribute = match self.rng.u32(..12) {
            0 => self.aligned(),
            1 => " alignas(64)".to_owned(),
            2 => " __attribute__((packed))".to_owned(),
            _ => String::new(),
        };
        let keyword = if record.is_union { "union" } else { "struct" };
        let definition = format!("{keyword}{attribute} {name}{bases} {{ {body}}};\n");
        if self.one_in(7) {
            let pack = 1 << self.rng.u32(..4);
            write!(self.text, "#pragma pack(push, {pack})\n{definition}#pragma pack(pop)\n")
                .unwrap();
        } else {
            self.text += &definition;
        }
        self.records.push(record);
    }

    /// The list of bases, with its colon.
    fn bases(&mut self, record: &mut Record) -> String {
        let mut names = Vec::new();
        for _ in 0..self.rng.usize(..3) {
            let Some(at) = self.earlier(record) else { continue };
            let base = &self.records[at];
            let is_repeated = base.bases.iter().chain([&at]).any(|it| record.bases.contains(it));
            if !base.is_union && !base.ends_in_overlap && !is_repeated {
                record.bases.extend(base.bases.iter().chain([&at]));
                record.fields.extend(base.fields.iter().cloned());
                record.hold(base);
                names.push(base.name.clone());
            }
        }
        if self.one_in(6) {
            let at = self.rng.usize(..=names.len());
            names.insert(at, self.pick(EMPTY).to_owned());
        }
        if names.is_empty() { String::new() } else { format!(" : {}", names.join(", ")) }
    }

    /// What makes a struct no plain C, and lets others use its tail padding.
    fn class_features(&mut self, record: &mut Record) -> String {
        let name = &record.name;
        let text = match self.rng.u32(..20) {
            0..=2 => format!("__host__ __device__ {name}() {{}} "),
            3 => format!("private: char hidden_{name}; "),
            4 => {
                record.is_virtual = true;
                format!("virtual __host__ __device__ void in_{name}() {{}} ")
            }
            _ => return String::new(),
        };
        record.is_constructed = true;
        text
    }

    /// A record that fits in `outer`.
    fn earlier(&mut self, outer: &Record) -> Option<usize> {
        let at = self.rng.choice(0..self.records.len())?;
        (outer.weight + 2 * self.records[at].weight < self.mix.weight).then_some(at)
    }

    fn member(&mut self, record: &mut Record) -> String {
        self.names += 1;
        let name = format!("f{}", self.names);
        record.weight += 1;
        match self.rng.u32(..16) {
            0 | 1 => self.bit_field(record, &name),
            2 => {
                record.add(format!("{name}a"), Kind::Plain);
                record.add(format!("{name}b"), Kind::Plain);
                let keyword = self.pick(&["union", "struct"]);
                let other = self.pick(&["char", "short", "float", "long long"]);
                let length = self.rng.u32(1..4);
                format!("{keyword} {{ float {name}a; {other} {name}b[{length}]; }}; ")
            }
            3 => {
                let overlap = self.pick(&["", "[[no_unique_address]] "]);
                format!("{overlap}{} {name}; ", self.pick(EMPTY))
            }
            4 => {
                let (ty, bits) = self.pick(&INTEGERS[..4]);
                let width = self.pick(&[0, 3, bits]);
                record.add(name.clone(), Kind::Plain);
                format!("float {name}; {ty} : {width}; ")
            }
            5..=8 => self.inner_record(record, &name),
            _ => self.number(record, &name),
        }
    }

    fn bit_field(&mut self, record: &mut Record, name: &str) -> String {
        let (ty, bits) = self.pick(INTEGERS);
        record.add(name.to_owned(), Kind::BitField);
        let gap = if self.one_in(3) {
            format!("{} : {}; ", self.pick(&INTEGERS[..4]).0, self.rng.u32(..4))
        } else {
            String::new()
        };
        let aligned = if self.one_in(6) { self.aligned() } else { String::new() };
        format!("{gap}{ty} {name} : {}{aligned}; ", self.rng.u32(1..=bits))
    }

    fn inner_record(&mut self, record: &mut Record, name: &str) -> String {
        let inner = self.earlier(record).map(|at| &self.records[at]);
        let Some(inner) = inner.filter(|it| !record.is_union || !it.is_constructed) else {
            return self.number(record, name);
        };
        let ty = inner.name.clone();
        record.hold(inner);
        record.weight += inner.weight;
        record.add(name.to_owned(), Kind::Record(ty.clone()));
        if self.one_in(4) {
            return format!("[[no_unique_address]] {ty} {name}; ");
        }
        self.declaration(&ty, name)
    }

    fn number(&mut self, record: &mut Record, name: &str) -> String {
        record.add(name.to_owned(), Kind::Plain);
        if self.one_in(30) {
            return format!("Spaced {name}; ");
        }
        let mut ty = self.pick(self.mix.numbers);
        // The 16-bit floats have constructors.
        if ty.contains("half") && record.is_union {
            ty = "int";
        }
        record.is_constructed |= ty.contains("half");
        self.declaration(ty, name)
    }

    fn declaration(&mut self, ty: &str, name: &str) -> String {
        let array = if self.one_in(5) { self.pick(&["[2]", "[1][2]"]) } else { "" };
        let attribute = match self.rng.u32(..20) {
            0 | 1 => self.aligned(),
            2 => " __attribute__((packed))".to_owned(),
            _ => String::new(),
        };
        format!("{ty} {name}{array}{attribute}; ")
    }
}

impl Record {
    fn add(&mut self, name: String, kind: Kind) {
        self.fields.push(Field { name, kind });
    }

    /// Notes that `inner` is a base or a member.
    fn hold(&mut self, inner: &Self) {
        self.weight += inner.weight;
        self.is_constructed |= inner.is_constructed;
        self.is_virtual |= inner.is_virtual;
    }
}
