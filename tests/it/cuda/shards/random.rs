//! Random files of all that makes one hard to take apart, compiled in shards and whole.

use std::fmt::Write;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use fastrand::Rng;
use kernelsmith::report::Format;
use kernelsmith::{Backend, Options};

use super::compare::{self, BANNER, LINKED, build};
use super::linked;
use crate::cuda::ptx;
use crate::support::{Project, for_each_seed};

/// A file is weighed by the text that its kernels reach, and by its statements. These take no time to compile.
const PRELUDE: &str = "#include <cstdio>
typedef unsigned u32;
#define TEN(x) x x x x x x x x x x
template <int N> static __device__ u32 ballast() { TEN(TEN(while (N < 0) {})) return 0; }
__device__ void statements() { TEN(TEN(TEN(TEN(;;;;)))) }
extern __shared__ u32 dynamic[];
";

const HAZARDS: u64 = 5;
/// How many things a linked file shares with its host code, two of each kind.
const HOST_PARTS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Embedded,
    Linked,
}

struct File {
    rng: Rng,
    text: String,
    /// Expressions of type `u32` that may use `x`, and what is declared so far.
    terms: Vec<String>,
    /// Those that reach a `static` variable, and so keep kernels together.
    stateful: Vec<String>,
    count: usize,
}

impl File {
    /// A file that can be sharded, unless it is to have a `hazard`.
    fn generate(seed: u64, hazard: Option<u64>, kind: Kind) -> String {
        let rng = Rng::with_seed(seed);
        let terms = vec!["x".to_owned()];
        let mut file = Self { rng, text: PRELUDE.into(), terms, stateful: Vec::new(), count: 0 };
        let hazard_place = file.rng.u8(..12);
        for place in 0..24 {
            if let Some(hazard) = hazard
                && place == hazard_place
            {
                file.hazard(hazard);
            }
            file.declaration();
            file.declaration();
            file.kernel();
            if kind == Kind::Linked && place % 2 == 1 {
                file.host_part(usize::from(place / 2));
            }
        }
        file.template_with_many_instances(kind);
        file.text
    }

    fn name(&mut self, stem: &str) -> String {
        self.count += 1;
        format!("{stem}{}", self.count)
    }

    fn pick<'a>(&mut self, all: &[&'a str]) -> &'a str {
        self.rng.choice(all).unwrap()
    }

    fn expression(&mut self) -> String {
        let [a, b] = [(); 2].map(|()| self.rng.choice(&self.terms).unwrap().clone());
        format!("({a} * {}u {} {b})", self.rng.u8(..) | 1, self.pick(&["+", "^", "-"]))
    }

    /// Adds `code` in some scope, and returns what must come before its names.
    fn add(&mut self, code: &str) -> &'static str {
        let scopes = [
            ("", "", ""),
            ("namespace {", "}", ""),
            ("namespace one {", "}", "one::"),
            ("namespace one { inline namespace two { namespace {", "} } }", "one::"),
        ];
        let (open, close, path) = self.rng.choice(scopes).unwrap();
        let gap = self.pick(&["\n", " ", "\n\n"]);
        write!(self.text, "{open} {code} {close}{gap}").unwrap();
        path
    }

    fn declaration(&mut self) {
        let n = self.name("d");
        let e = self.expression();
        let f = self.expression();
        let value = self.rng.u16(..);
        let storage = self.pick(&["", "static"]);
        let function = format!("{} __device__", self.pick(&["", "static", "inline"]));
        let kind = self.rng.u8(..14);
        // `@` stands for the scope.
        let (code, terms): (_, &[&str]) = match kind {
            0 => (format!("{storage} __device__ u32 {n} = {value};"), &["@#", "atomicAdd(&@#, x)"]),
            1 => (format!("{storage} __constant__ u32 {n}[2] = {{ {value}, 3 }};"), &["@#[x & 1]"]),
            2 => (
                format!("__device__ u32 {n}_to = {value}; {storage} __device__ u32 *{n} = &{n}_to;"),
                &["@#_to", "atomicXor(@#, x)"],
            ),
            3 => (format!("template <int N> __device__ u32 {n} = N;"), &["atomicAdd(&@#<4>, x)", "@#<4>"]),
            4 => (
                format!("{function} u32 {n}(bool add) {{ static u32 n = {value}; return add ? n++ : n; }}"),
                &["@#(true)", "@#(false)"],
            ),
            5 => (
                format!(
                    "{function} u32 {n}(u32 x) {{ return {e}; }}
                     {function} u32 {n}(float y) {{ u32 x = y; return {f}; }}"
                ),
                &["@#(x)", "@#(float(x & 255))"],
            ),
            6 => (
                format!(
                    "template <class T> __device__ u32 {n}(T x) {{ return {value} + x; }}
                     template <> __device__ u32 {n}<char>(char y) {{ u32 x = y; return {e}; }}"
                ),
                &["@#(short(x))", "@#(char(x))"],
            ),
            7 => (
                format!(
                    "struct {n} {{ u32 x; __device__ u32 get() const {{ return {e}; }} }};
                     {function} u32 operator%({n} a, u32 x) {{ return a.get() + x; }}
                     {function} u32 found({n} a) {{ u32 x = a.x; return {f}; }}"
                ),
                &["(@#{x} % 3)", "found(@#{x})"],
            ),
            8 => (format!("{storage} __device__ __noinline__ u32 {n}(u32 x) {{ return x * {value}; }}"), &["@#(x + threadIdx.x)"]),
            9 => (
                format!(
                    "{function} u32 {n}(u32 x) {{ __shared__ u32 tile[64]; tile[x & 63] = {e};
                     dynamic[1] = x; __syncthreads(); return tile[(x + threadIdx.x) & 63] + dynamic[1]; }}"
                ),
                &["@#(x)"],
            ),
            10 => (
                format!(
                    "template <class F> {function} u32 {n}(F f, u32 x) {{ return f(x) + f(short(3)); }}"
                ),
                &["@#([&](auto y) { return u32(y) ^ x; }, x)"],
            ),
            11 => (
                format!(
                    "{function} u32 {n}(u32 x) {{ extern __shared__ __align__(16) unsigned char {n}_bytes[];
                     {n}_bytes[x & 7] = x; __syncthreads(); return {n}_bytes[x & 7]; }}"
                ),
                &["@#(x)"],
            ),
            12 => (
                format!(
                    "{function} u32 {n}(u32 x) {{
                     asm(\"{{ .reg .u32 t; add.u32 t, %0, {value}; brev.b32 %0, t; }}\" : \"+r\"(x)); return x; }}"
                ),
                &["@#(x)"],
            ),
            _ => (
                format!(
                    "{function} u32 {n}(u32 x) {{ static const u32 table[] = {{ 1, {value}, 5, 7 }};
                     return table[x & 3] + \"text {value}\"[x & 3]; }}"
                ),
                &["@#(x)"],
            ),
        };
        let path = self.add(&code);
        let terms = terms.iter().map(|term| term.replace('@', path).replace('#', &n));
        if kind == 4 { &mut self.stateful } else { &mut self.terms }.extend(terms);
    }

    /// Declares something whose meaning or code depends on what else is in the file, and two kernels that
    /// use it in two ways. Later kernels use it too.
    fn hazard(&mut self, kind: u64) {
        let alignment = 32 << self.rng.u8(..4);
        let (code, terms) = match kind % HAZARDS {
            0 => (
                format!(
                    "extern __shared__ __align__({alignment}) u32 wide[];
                     __device__ u32 views(u32 x) {{ __shared__ volatile u32 first; first = x; wide[x & 1] = x;
                     __syncthreads(); return dynamic[x & 1] + first; }}"
                ),
                ["views(x)", "(dynamic[x & 1] = x)"],
            ),
            1 => (
                "__shared__ u32 named[2];
                 __device__ u32 by_name(u32 x) { named[x & 1] = x; __syncthreads();
                 asm volatile(\"ld.shared.u32 %0, [named];\" : \"=r\"(x) :: \"memory\"); return x; }
                 __device__ u32 plainly(u32 x) { named[x & 1] = x; __syncthreads(); return named[(x + threadIdx.x) & 1]; }"
                    .to_owned(),
                ["by_name(x)", "plainly(x)"],
            ),
            2 => (
                "__device__ u32 four[4] = {1, 2, 3, 4}; __shared__ u32 row[4];
                 __device__ u32 at_once(u32 x) { row[0] = four[0]; row[1] = four[1]; row[2] = four[2]; row[3] = four[3];
                 __syncthreads(); return row[x & 3]; }
                 __device__ u32 singly(u32 x) { row[x & 3] = four[x & 3]; __syncthreads(); return row[(x + threadIdx.x) & 3]; }"
                    .to_owned(),
                ["at_once(x)", "singly(x)"],
            ),
            3 => (
                "template <class T, class = void> struct Size { static constexpr u32 value = 0; };
                 template <class T> struct Size<T, decltype(void(sizeof(T)))> { static constexpr u32 value = sizeof(T); };
                 struct Late; inline u32 too_early() { return Size<Late>::value; } struct Late { int w[4]; };"
                    .to_owned(),
                ["(x + Size<Late>::value)", "(x ^ Size<Late>::value)"],
            ),
            _ => (
                "static __device__ __noinline__ u32 times(u32 x, u32 factor) { return x * factor; }".to_owned(),
                ["times(x, 3)", "times(x, 5)"],
            ),
        };
        writeln!(self.text, "{code}").unwrap();
        for (term, ballast) in terms.into_iter().zip(["1", "ballast<1>()"]) {
            let name = self.name("k");
            let body = format!("u32 x = *out + {ballast}; *out = {term};");
            writeln!(self.text, "__global__ void {name}(u32 *out) {{ {body} }}").unwrap();
            self.terms.push(term.to_owned());
        }
    }

    fn body(&mut self, seed: &str) -> String {
        let mut body = format!("u32 x = *out + {seed};");
        for _ in 0..self.rng.u8(1..4) {
            let e = self.expression();
            let statement = match self.rng.u8(..5) {
                0 => format!("\nfor (u32 i = 0; i < (*out & 3); ++i) x += {e};"),
                1 => format!(" x = [=](u32 y) {{ return y + {e}; }}(x);"),
                2 => format!("\nif (threadIdx.y) printf(\"%u {}\", x);", self.rng.u8(..3)),
                _ => format!(" x += {e};"),
            };
            body += &statement;
        }
        body + " *out = x;"
    }

    fn kernel(&mut self) {
        let ballast = self.pick(&["1", "ballast<1>()", "ballast<1>()"]);
        let n = self.name("k");
        let mut body = self.body(ballast);
        if let Some(term) = self.rng.choice(&self.stateful)
            && self.rng.u8(..3) == 0
        {
            write!(body, " *out += {term};").unwrap();
        }
        let launch = "<<<1, 1>>>(p)";
        let code = match self.rng.u8(..5) {
            0 => format!("extern \"C\" __global__ void {n}(u32 *out) {{ {body} }}"),
            1 => format!(
                "static __global__ void __launch_bounds__(64) {n}(u32 *out) {{ {body} }}
                 void run_{n}(u32 *p) {{ {n}{launch}; }}"
            ),
            2 => format!(
                "__global__ void {n}(u32 *out) {{ {body} }} __global__ void {n}(int *out) {{ ++*out; }}"
            ),
            3 => format!(
                "template <class T> __global__ void {n}(T *out) {{ {body} }}
                 template __global__ void {n}<u32>(u32 *); void run_{n}(int *p) {{ {n}{launch}; }}"
            ),
            _ => format!(
                "template <int N> __global__ void {n}(u32 *out) {{ {body} *out += N; }}
                 void run_{n}(u32 *p) {{ {n}<1>{launch}; {n}<2>{launch}; }}
                 void also_{n}(u32 *p) {{ {n}<2>{launch}; }}"
            ),
        };
        self.add(&code);
    }

    /// Something that host code shares with a kernel. `set<number>` writes it and `launch<number>` runs
    /// the kernel, so the two may be in different shards.
    fn host_part(&mut self, number: usize) {
        let n = self.name("h");
        let storage = self.pick(&["", "static"]);
        let copy = |to: &str| format!("cudaMemcpyToSymbol({to}, p, 4);");
        let (variable, read, write) = match number % 6 {
            0 => (format!("{storage} __device__ u32 {n};"), n.clone(), copy(&n)),
            1 => (format!("{storage} __constant__ u32 {n}[2];"), format!("{n}[x & 1]"), copy(&n)),
            2 => (format!("{storage} __managed__ u32 {n} = 3;"), n.clone(), format!("{n} += *p;")),
            3 => (format!("namespace {{ __device__ u32 {n} = 5; }}"), n.clone(), copy(&n)),
            // Only host code has the second instance.
            4 => (
                format!("template <int N> {storage} __device__ u32 {n} = N;"),
                format!("{n}<1>"),
                copy(&format!("{n}<1>")) + &format!("cudaMemcpyFromSymbol(p, {n}<2>, 4);"),
            ),
            _ => (
                format!("{storage} __device__ const u32 {n}[2] = {{ 7, 9 }};"),
                format!("{n}[1]"),
                format!("cudaMemcpyFromSymbol(p, {n}, 4);"),
            ),
        };
        let body = self.body("ballast<1>()") + &format!(" *out ^= {read};");
        let on = "<<<1, 1, 8>>>";
        let (kernel, launch) = match self.rng.u8(..4) {
            0 => (
                format!("static __global__ void {n}k(u32 *out) {{ {body} }}"),
                format!("{n}k{on}(p);"),
            ),
            1 => (
                format!("namespace {{ __global__ void {n}k(u32 *out) {{ {body} }} }}"),
                format!("void *all[] = {{ &p }}; cudaLaunchKernel({n}k, 1, 1, all, 8);"),
            ),
            2 => (
                format!(
                    "template <class T> __global__ void {n}k(u32 *out, T) {{ {body} }} namespace {{ struct {n}t {{}}; }}"
                ),
                format!("{n}k{on}(p, {n}t()); {n}k{on}(p, 1.0);"),
            ),
            _ => (
                format!(
                    "template <class F> __global__ void {n}k(F f) {{ f(); }}
                     static void {n}l(u32 *out) {{ {n}k{on}([=] __device__ {{ {body} }});
                     {n}k{on}([=] __host__ __device__ {{ *out += 11; }}); }}"
                ),
                format!("{n}l(p);"),
            ),
        };
        writeln!(
            self.text,
            "{variable} {kernel}
             extern \"C\" void set{number}(u32 *p) {{ {write} }}
             extern \"C\" void launch{number}(u32 *p) {{ {launch} }}"
        )
        .unwrap();
    }

    fn template_with_many_instances(&mut self, kind: Kind) {
        let body = self.body("N + sizeof(T) + ballast<1>()");
        let launches = (0..self.rng.u8(14..20)).map(|n| format!("many<T, {n}><<<1, 1>>>(p); "));
        let launches: String = launches.collect();
        let code = format!(
            "template <class T, int N> __global__ void many(u32 *out) {{ {body} }}
             template <class T> void by_type(u32 *p) {{ {launches} }}
             namespace {{ struct Local {{}}; }}
             void run_many(u32 *p) {{ by_type<char>(p); by_type<Local>(p); }}"
        );
        // nvcc's stub cannot name a type in an anonymous namespace that is inside another.
        if kind == Kind::Linked {
            self.text += &code;
        } else {
            self.add(&code);
        }
    }
}

/// From `sm_100` on, nvcc has another optimiser.
const LATER_TARGET: &str = "sm_120";

/// A file whose machine code is to be compared.
fn project(seed: u64, hazard: Option<u64>, kind: Kind) -> Project {
    let target = ["sm_90", LATER_TARGET, "sm_75"][usize::try_from(seed % 3).unwrap()];
    let mut text = File::generate(seed, hazard, kind);
    if target == LATER_TARGET {
        // That optimiser narrows arithmetic by the range of an argument in all the calls that it sees.
        // Such instructions may differ, so the test on a GPU compares their results.
        text = text.replace("(char y) { u32 x = y;", "(char y) { u32 x = y * 2654435761u;");
    }
    with_file(&text, target, kind)
}

fn with_file(text: &str, target: &str, kind: Kind) -> Project {
    let more = match kind {
        Kind::Embedded => String::new(),
        Kind::Linked => format!("flags = ['--extended-lambda']{LINKED}"),
    };
    let project = Project::new();
    project
        .write("kernels/random.cu", text)
        .policy(&format!("[cuda]\ntargets = ['{target}']\n{more}"));
    project
}

#[test]
fn a_random_file_has_the_same_machine_code_in_shards() {
    assert_same_in_shards(Kind::Embedded);
}

#[test]
fn a_random_linked_file_has_the_same_machine_code_and_host_code_in_shards() {
    assert_same_in_shards(Kind::Linked);
}

fn assert_same_in_shards(kind: Kind) {
    let kernels = for_each_seed(|seed| {
        let compared = compare::both_ways(&project(seed, None, kind));
        assert_eq!((compared.modules, compared.differing), (1, vec![]), "seed {seed}");
        compared.kernels
    });
    println!("{} files with {} kernels", kernels.len(), kernels.iter().sum::<usize>());
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_random_file_with_a_hazard_has_the_same_machine_code_or_stays_whole() {
    assert_same_or_whole(Kind::Embedded);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_random_linked_file_with_a_hazard_has_the_same_code_or_stays_whole() {
    assert_same_or_whole(Kind::Linked);
}

fn assert_same_or_whole(kind: Kind) {
    let sharded = for_each_seed(|seed| {
        let compared = compare::both_ways(&project(seed, Some(seed), kind));
        assert_eq!(compared.differing, [""; 0], "seed {seed}");
        // Only the optimiser's choices can turn out the same in every shard.
        assert!(compared.modules == 0 || matches!(seed % HAZARDS, 2 | 4), "seed {seed}");
        compared.modules
    });
    println!("{} files, of which {} in shards", sharded.len(), sharded.iter().sum::<usize>());
}

/// Runs every kernel twice on one number, so that each sees what all others left in the variables.
#[expect(unsafe_code, reason = "a launch is unsafe")]
fn results(project: &Project, in_shards: bool, target: &str) -> Vec<u32> {
    let mut build = build(project, in_shards);
    let report = build.options(Backend::Cuda, Options::new().targets([target])).try_run().unwrap();
    let ptx = ptx(project, &report);
    assert_eq!(ptx.starts_with(BANNER), in_shards);

    let context = CudaContext::new(0).unwrap();
    let image = match target {
        // These kernels use nothing that an older GPU lacks.
        LATER_TARGET => Ptx::from_src(ptx.replace(LATER_TARGET, "sm_75")),
        _ => Ptx::from_binary(project.image(&report, Format::Fatbin)),
    };
    let module = context.load_module(image).unwrap();
    let stream = context.default_stream();
    let mut out = stream.alloc_zeros::<u32>(1).unwrap();
    let one_thread =
        LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 8 };
    let kernels = &report.modules[0].images[0].kernels;
    let results = kernels.iter().chain(kernels).map(|kernel| {
        let kernel = module.load_function(&kernel.symbol).unwrap();
        // SAFETY: each kernel takes a pointer to one integer.
        unsafe { stream.launch_builder(&kernel).arg(&mut out).launch(one_thread) }.unwrap();
        stream.clone_dtoh(&out).unwrap()[0]
    });
    results.collect()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_a_gpu_a_random_file_gives_the_same_results_in_shards() {
    let launches = for_each_seed(|seed| {
        let project = Project::new();
        project.write("kernels/random.cu", File::generate(seed, None, Kind::Embedded));
        let mut launches = 0;
        for target in ["native", LATER_TARGET] {
            let whole = results(&project, false, target);
            assert!(whole.windows(2).any(|pair| pair[0] != pair[1]));
            assert_eq!(results(&project, true, target), whole, "seed {seed} for {target}");
            launches += whole.len();
        }
        launches
    });
    println!("{} files with {} launches", launches.len(), launches.iter().sum::<usize>());
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_a_gpu_a_random_linked_file_gives_the_same_results_in_shards() {
    let calls = (0..HOST_PARTS)
        .flat_map(|number| ["launch", "set", "launch"].map(|stem| format!("{stem}{number}")));
    let calls: Vec<_> = calls.collect();
    let files = for_each_seed(|seed| {
        let project = with_file(&File::generate(seed, None, Kind::Linked), "native", Kind::Linked);
        let whole = linked::results(&project, false, &calls);
        assert!(whole.windows(2).any(|pair| pair[0] != pair[1]));
        assert_eq!(linked::results(&project, true, &calls), whole, "seed {seed}");
    });
    println!("{} files with {} calls each", files.len(), calls.len());
}
