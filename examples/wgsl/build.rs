fn main() {
    kernelsmith::Build::new().dir("kernels").run();
}
