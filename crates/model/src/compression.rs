//! How a fatbin is compressed.

use crate::named_enum;

named_enum! {
    /// How the machine code and the PTX in a fatbin are compressed. The driver unpacks them as it
    /// loads the fatbin.
    #[non_exhaustive]
    pub enum Compression as "compression" {
        /// Nothing is compressed. Every driver loads this.
        None = "none",
        /// The quickest to unpack. Every driver that the toolkit supports loads this.
        Speed = "speed",
        /// Between the two others. It needs nvcc 12.8, and the driver of CUDA 12.4, which is 550.
        Balance = "balance",
        /// The smallest. It needs nvcc 12.8, and the driver of CUDA 12.4, which is 550.
        Size = "size",
    }
}
