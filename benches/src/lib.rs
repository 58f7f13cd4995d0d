//! The flags that all compared build helpers get.

/// The flags that candle-kernels builds with.
pub const FLAGS: [&str; 3] = ["--expt-relaxed-constexpr", "-std=c++17", "-O3"];
