//! The sectors and the passes of random accesses, against the counters of a real GPU.

use std::collections::HashMap;
use std::fmt::Write;
use std::process::Command;

use kernelsmith::report::MemorySpace;

use crate::support::{Project, kernel, output_of, tool};

const CASES: usize = 400;
const BLOCKS: &[[u32; 2]] =
    &[[32, 1], [64, 1], [256, 1], [32, 8], [16, 16], [8, 8], [4, 16], [1, 32]];
const TYPES: &[&str] = &["char", "short", "int", "int", "int", "int2", "int4"];

/// A kernel with one access whose counters no other access adds to.
struct Case {
    space: MemorySpace,
    is_load: bool,
    block: [u32; 2],
    source: String,
}

/// An index below 2048, of the thread's place in its block.
fn index(random: &mut fastrand::Rng) -> String {
    let mut one_of = |choices: &[u32]| *random.choice(choices).unwrap();
    let stride = one_of(&[1, 1, 2, 3, 4, 5, 8, 16, 17, 32, 33]);
    let width = one_of(&[2, 4, 8, 16, 32]);
    let row = one_of(&[8, 16, 17, 32, 33, 36, 64]);
    let offset = one_of(&[0, 0, 0, 1, 3, 8, 32]);
    let index = match random.u32(..8) {
        0 => format!("t * {stride}"),
        1 => format!("y * {row} + x"),
        2 => format!("x * {row} + y"),
        3 => format!("t / {width} * {row} + t % {width}"),
        4 => format!("t % {width} * {row} + t / {width}"),
        5 => format!("t % 32 * {row} + (t % {width} ^ t / 32)"),
        6 => format!("t / {width} * {stride}"),
        _ => format!("(t ^ {}) * {stride}", width - 1),
    };
    format!("({index} + {offset}) % 2048")
}

fn case(nth: usize, random: &mut fastrand::Rng) -> Case {
    let space = if nth.is_multiple_of(2) { MemorySpace::Global } else { MemorySpace::Shared };
    let is_load = random.bool();
    let ty = random.choice(TYPES).unwrap();
    let mut index = index(random);
    let array = if space == MemorySpace::Global { "p" } else { "tile" };
    if space == MemorySpace::Global && random.u32(..8) == 0 {
        index = String::from("t * n");
    }
    let guard =
        random.choice(["true", "true", "true", "t % 32 < 16", "t % 2 == 0", "t % 32 < 5"]).unwrap();
    let element =
        format!("(({ty}*){array})[{index} + round * {}]", if index == "t * n" { 1 } else { 128 });
    // The store after a load never runs.
    let access = if is_load {
        format!("if (sum({element}) == n) *sink = 1;")
    } else {
        format!("{element} = value;")
    };
    let source = format!(
        "extern \"C\" __global__ void k{nth}(char* p, char* sink, int n, int rounds) {{
            unsigned x = threadIdx.x, y = threadIdx.y, t = y * blockDim.x + x;
            {ty} value = {{}};
            _Pragma(\"unroll 1\") for (int round = 0; round < rounds; round++) if ({guard}) {{ {access} }}
        }}\n"
    );
    Case { space, is_load, block: *random.choice(BLOCKS).unwrap(), source }
}

const PRELUDE: &str = "extern __shared__ __align__(16) char tile[];
    __device__ int sum(int value) { return value; }
    __device__ int sum(int2 value) { return value.x + value.y; }
    __device__ int sum(int4 value) { return value.x + value.y + value.z + value.w; }
";

/// The counters of the cost and of the requests.
fn metrics(space: MemorySpace, is_load: bool) -> [String; 2] {
    let op = if is_load { "ld" } else { "st" };
    match space {
        MemorySpace::Global => ["sectors", "requests"]
            .map(|what| format!("l1tex__t_{what}_pipe_lsu_mem_global_op_{op}.sum")),
        MemorySpace::Shared => [
            format!("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{op}.sum"),
            format!("smsp__inst_executed_op_shared_{op}.sum"),
        ],
    }
}

/// Launches each case under ncu. Gives the counters by kernel and metric.
fn profile(project: &Project, cases: &[Case]) -> HashMap<(String, String), u32> {
    let mut main =
        "#include \"kernels/cases.cu\"\nint main() { char* p; cudaMalloc(&p, 1 << 26);\n"
            .to_owned();
    for (nth, Case { block: [x, y], .. }) in cases.iter().enumerate() {
        writeln!(main, "k{nth}<<<1, dim3({x}, {y}), 40960>>>(p, p, 4096, 2);").unwrap();
    }
    project.write("main.cu", main + "return cudaDeviceSynchronize(); }");
    output_of(Command::new(tool("nvcc")).current_dir(&project.root).args([
        "-arch=native",
        "main.cu",
        "-o",
        "main",
    ]));
    let all =
        MemorySpace::ALL.iter().flat_map(|&space| [metrics(space, true), metrics(space, false)]);
    let names = all.flatten().collect::<Vec<_>>().join(",");
    let csv = output_of(Command::new(tool("ncu")).current_dir(&project.root).args([
        "--csv",
        "--metrics",
        &names,
        "./main",
    ]));
    let mut counters = HashMap::new();
    for line in csv.lines() {
        if let [_, _, _, _, kernel, .., metric, _, value] =
            line.trim_matches('"').split("\",\"").collect::<Vec<_>>()[..]
            && let Ok(value) = value.replace(',', "").parse()
        {
            counters.insert((kernel.to_owned(), metric.to_owned()), value);
        }
    }
    counters
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_sectors_and_the_passes_equal_ncu_s_counters_in_95_of_100_cases() {
    let seed = crate::support::seeds().end;
    let mut random = fastrand::Rng::with_seed(seed);
    let cases: Vec<_> = (0..CASES).map(|nth| case(nth, &mut random)).collect();
    let project = Project::new();
    project.write(
        "kernels/cases.cu",
        PRELUDE.to_owned() + &cases.iter().map(|case| &*case.source).collect::<String>(),
    );
    let mut policy = "[cuda]\ntargets = ['native']\n[lints]\nbank-conflict = { limit = 32 }\ncompiler-warning = 'allow'\n".to_owned();
    for (nth, Case { block, .. }) in cases.iter().enumerate() {
        writeln!(policy, "[[override]]\nkernel = 'k{nth}'\nreason = 'its launch'\nlints.bank-conflict = {{ block = {block:?} }}").unwrap();
    }
    let report = project.policy(&policy).passes();
    let counters = profile(&project, &cases);

    let mut least_equal = CASES;
    for &space in MemorySpace::ALL {
        let mut equal = 0;
        for (nth, case) in cases.iter().enumerate().filter(|(_, case)| case.space == space) {
            let name = format!("k{nth}");
            let [cost, requests] =
                metrics(space, case.is_load).map(|metric| counters[&(name.clone(), metric)]);
            let kind = if case.is_load { "load" } else { "store" };
            let mut patterns = kernel(&report, &name).access_patterns.iter();
            let ours =
                patterns.find(|it| it.space == space && it.kind.as_str() == kind).map(|it| it.cost);
            if requests > 0 && ours.map(|ours| ours * requests) == Some(cost) {
                equal += 1;
            } else {
                let lines: Vec<_> = case.source.lines().map(str::trim).collect();
                println!("{ours:?} against {cost}/{requests} in {:?}: {}", case.block, lines[3]);
            }
        }
        println!("seed {seed}, {space}: {equal} of {} are equal", CASES / 2);
        least_equal = least_equal.min(equal);
    }
    assert!(least_equal * 100 >= 95 * CASES / 2);
}
