fn main() {
    // The build as it was.
    let spill = if cfg!(feature = "spill") { "ON" } else { "OFF" };
    let installed = cmake::Config::new("native").define("WITH_SPILL", spill).build();
    let runtime = std::fs::read_to_string(installed.join("cuda-libraries.txt")).unwrap();
    println!("cargo::rerun-if-changed=native");
    println!("cargo::rustc-link-search={}", installed.join("lib").display());
    println!("cargo::rustc-link-search={runtime}");
    println!("cargo::rustc-link-lib=static=filters");
    println!("cargo::rustc-link-lib=static=cudart_static");
    println!("cargo::rustc-link-lib=stdc++");

    // The gate.
    kernelsmith::Build::new().file(installed.join("lib/libfilters.a")).run();
}
