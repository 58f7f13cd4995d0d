//! Generates kernels whose pointers take random routes from known origins.
//!
//! In a template, `$a` and `$b` are the pointers that go in, `$p` is the one that comes out, `$c` is
//! a condition of its own, and `$t` and `$n` are a name and a number of its own.
//! `fixtures/trace/routes.h` has the macros.

use fastrand::Rng;
use kernelsmith::Backend;

const PARAMETERS: &str = "GLOBAL int* g, U handle, GLOBAL U* table, GLOBAL char* bytes, Packed packed, \
                          Rows rows, unsigned low, unsigned high, GLOBAL int* conditions, int k, long at";

/// The most steps and choices between an origin and the access.
const DEPTH: u8 = 3;

const ARGUMENTS: &[&str] = &[
    "$p = g;",
    "$p = (int*)handle;",
    "$p = (int*)(bytes + ID + at);",
    "$p = (int*)table[k];",
    "$p = (int*)packed.address;",
    "$p = (int*)rows.of[k & 3];",
    "$p = (int*)((U)high << 32 | low);",
    "$p = (int*)(handle << 4);",
    "U $t = 0; for (int i = 0; i < 8; i++) $t = $t << 8 | (unsigned char)bytes[i]; $p = (int*)$t;",
    "opencl: $p = (int*)((char*)handle + get_global_id(0));",
    "c++: __builtin_memcpy(&$p, bytes, 8);",
    "cuda: SHARED U $t; asm volatile(\"cp.async.ca.shared.global [%0], [%1], 8; cp.async.wait_all;\" \
     :: \"r\"((unsigned)__cvta_generic_to_shared(&$t)), \"l\"(table) : \"memory\"); \
     if ($c) $t = (U)tile; SYNC; $p = (int*)$t;",
];

/// Memory that is no argument's.
const OWN: &[&str] = &[
    "$p = tile;",
    "$p = tile + ID;",
    "$p = mine;",
    "$p = variable;",
    "cuda: $p = (int*)malloc(256);",
];

/// Steps that leave a pointer in the memory that it was in.
const STEPS: &[&str] = &[
    "$p = $a + k;",
    "$p = $a - ID;",
    "$p = (int*)((char*)$a + at);",
    "$p = (int*)((U)$a + 4 * at);",
    "$p = (int*)(((U)$a + 15) & ~15ul);",
    "$p = (int*)((U)$a ^ 16);",
    "$p = $a; for (int i = 0; i < k; i++) $p += conditions[i];",
    "volatile U $t = (U)$a >> 2; $p = (int*)($t << 2);",
    "volatile unsigned $t[2]; $t[0] = (U)$a; $t[1] = (U)$a >> 32; $p = (int*)((U)$t[1] << 32 | $t[0]);",
    "volatile unsigned char $t[8]; for (int i = 0; i < 8; i++) $t[i] = (U)$a >> 8 * i; \
     U $tx = 0; for (int i = 0; i < 8; i++) $tx |= (U)$t[i] << 8 * i; $p = (int*)$tx;",
    "U $t[4]; for (int i = 0; i < 4; i++) $t[i] = (U)($a + i * i); $p = (int*)$t[k & 3];",
    "SHARED U $t[8]; $t[ID & 7] = (U)$a; SYNC; $p = (int*)$t[k & 7];",
    "table[$n] = (U)$a; SYNC; $p = (int*)((volatile GLOBAL U*)table)[$n];",
    "$p = advance($a, k);",
    "no-spirv: View $t = {k, $a, at}; $p = by_reference(&$t);",
    "no-spirv: View $t = {k, $a, at}; $p = by_value($t);",
    "no-spirv: assign(&$p, $a);",
    "c++: volatile union { int* p; double d; } $t, $tx; $t.p = $a; $tx.d = $t.d; $p = $tx.p;",
    "c++: $p = recurse($a, k);",
    "c++: $p = ($c ? advance : retreat)($a, k);",
    "c++: $p = (int*)SHUFFLE((U)$a);",
    "c++: U $t = (U)$a; OPAQUE($t); $p = (int*)$t;",
    "c++: SHARED U $t; EXCHANGE(&$t, (U)$a); SYNC; $p = (int*)EXCHANGE(&$t, (U)$a);",
];

/// Ways to choose between two pointers at run time.
const CHOICES: &[&str] = &[
    "$p = $c ? $a : $b;",
    "$p = $a; if (ID < $c) { g[$n] = k; $p = $b; }",
    "$p = $a; if (ID < $c) { if (ID & 1) tile[$n] = k; $p = $b; }",
    "$p = either($a, $b, $c);",
    "$p = (U)$a + $c < (U)$b ? $a : $b;",
    "U $t = (long)$c; $p = (int*)((U)$a & $t | (U)$b & ~$t);",
    "U $t = (long)$c; $p = (int*)((U)$a ^ ((U)$a ^ (U)$b) & $t);",
    "U $t = $c; $p = (int*)((U)$a * $t + (U)$b * (1 - $t));",
    "$p = (int*)((U)$a + ((U)$b - (U)$a) * $c);",
    "volatile long $t = $c ? (U)$b - (U)$a : 0; $p = (int*)((U)$a + $t);",
    // For AMD, clang rightly takes this sum to stay in the address space of `$a`.
    "no-amd: volatile long $t = $c ? (U)$b - (U)$a : 0; $p = (int*)((char*)$a + $t);",
    "volatile U $t = $c; $p = (int*)(($t ? (U)$a : 0) + ($t ? 0 : (U)$b));",
    "int* $t = $b; $p = $a; for (int i = 0; i < $c; i++) { int* was = $p; $p = $t + 1; $t = was; }",
    "U $t[2]; $t[0] = (U)$a; $t[1] = (U)$b; $p = (int*)$t[$c & 1];",
    "U $t[8]; for (int i = 0; i < 8; i++) $t[i] = (U)$a; $t[$c & 7] = (U)$b; $p = (int*)$t[3];",
    "SHARED U $t[8]; $t[1] = (U)$a; SYNC; $t[$c & 7] = (U)$b; SYNC; $p = (int*)$t[1];",
    "no-spirv: int* $t = $a; int* $tx = $a; assign($c ? &$t : &$tx, $b); $p = $t;",
    "c++: SHARED U $t; $t = (U)$a; table[$n] = (U)&$t; SYNC; *(U*)table[$c] = (U)$b; SYNC; $p = (int*)$t;",
    "c++: U $t = (U)$a, $tx = (U)$b; if ($c) for (int i = 0; i < 8; i++) \
     ((volatile char*)&$t)[i] = ((volatile char*)&$tx)[i]; $p = (int*)$t;",
];

/// A kernel whose last atomic goes through the pointer at the end of a route.
pub(super) struct RoutedKernel {
    pub(super) name: String,
    pub(super) source: String,
    /// Some path of the route starts at an argument.
    pub(super) may_reach_argument: bool,
    /// Some path starts in shared memory or on the stack.
    pub(super) may_reach_scratch: bool,
}

pub(super) fn generate(
    rng: &mut Rng,
    name: String,
    backend: Backend,
    target: &str,
) -> RoutedKernel {
    let may_reach_argument = rng.u8(..3) > 0;
    let tags = match backend {
        Backend::Cuda => ["cuda", "c++", "no-spirv", "no-amd"].as_slice(),
        Backend::Hip => &["c++", "no-spirv"],
        // clang's SPIR-V for a pointer to a pointer does not pass spirv-val.
        _ if target == "spirv64" => &["opencl", "no-amd"],
        _ => &["opencl", "no-spirv"],
    };
    let depth = rng.u8(1..=DEPTH);
    let mut route = Route { rng, tags, lines: Vec::new(), may_reach_scratch: false };
    let end = route.pointer(depth, may_reach_argument);
    let source = format!(
        "KERNEL {name}({PARAMETERS}) {{\n  SHARED int tile[64]; int mine[64];\n{}  ACCESS({end});\n  \
         SYNC; g[ID] = tile[k] + mine[k];\n}}\n",
        route.lines.concat()
    );
    RoutedKernel { name, source, may_reach_argument, may_reach_scratch: route.may_reach_scratch }
}

struct Route<'a> {
    rng: &'a mut Rng,
    /// A template that starts with `tag: ` is only for the languages with that tag.
    tags: &'a [&'a str],
    lines: Vec<String>,
    may_reach_scratch: bool,
}

impl Route<'_> {
    /// Adds the lines that make a pointer, and returns its name. At most one path starts at an
    /// argument, so that a trace that loses this path has no other to make up for it.
    fn pointer(&mut self, depth: u8, from_argument: bool) -> String {
        match self.rng.u8(..5) {
            _ if depth == 0 => self.origin(from_argument),
            0..3 => {
                // The other side is mostly plain, since a trace that lost it would flag the access.
                let other_depth = if self.rng.u8(..4) == 0 { depth - 1 } else { 0 };
                let mut both =
                    [self.pointer(depth - 1, from_argument), self.pointer(other_depth, false)];
                self.rng.shuffle(&mut both);
                self.add(CHOICES, &both[0], &both[1])
            }
            _ => {
                let a = self.pointer(depth - 1, from_argument);
                self.add(STEPS, &a, "")
            }
        }
    }

    fn origin(&mut self, is_argument: bool) -> String {
        let name = self.add(if is_argument { ARGUMENTS } else { OWN }, "", "");
        let line = self.lines.last().unwrap();
        self.may_reach_scratch |= line.contains("tile") || line.contains("mine");
        name
    }

    fn add(&mut self, templates: &[&str], a: &str, b: &str) -> String {
        let usable = templates.iter().filter_map(|template| match template.split_once(": ") {
            Some((tag, rest)) if !tag.contains(' ') => self.tags.contains(&tag).then_some(rest),
            _ => Some(*template),
        });
        let template = self.rng.choice(usable.collect::<Vec<_>>()).unwrap();
        let number = self.lines.len().to_string();
        let line = [("$a", a), ("$b", b), ("$p", "p$n"), ("$t", "t$n"), ("$c", "conditions[$n]")]
            .iter()
            .chain(&[("$n", &*number)])
            .fold(format!("  int* $p; {template}\n"), |line, (from, to)| line.replace(from, to));
        self.lines.push(line);
        format!("p{number}")
    }
}
