
impl Image {
    /// The kernel with this name or symbol.
    #[must_use]
    pub fn kernel(&self, name: &str) -> Option<&'static Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name || kernel.symbol == name)
    }

    /// The bytes as text, with no NUL, if the format is one of text.
    #[must_use]
    pub fn text(&self) -> Option<&'static str> {
        match self.format {
            Format::Ptx | Format::Wgsl | Format::Msl | Format::OpenCl => {
                ::core::str::from_utf8(self.bytes).ok().map(|text| text.trim_end_matches('\0'))
            }
            _ => None,
        }
    }
}

impl ::core::fmt::Debug for Image {
    fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
        f.debug_struct("Image")
            .field("target", &self.target)
            .field("format", &self.format)
            .field("bytes", &::core::format_args!("<{} bytes>", self.bytes.len()))
            .field("kernels", &self.kernels)
            .finish_non_exhaustive()
    }
}

// The second field fills the padding. Else rustc stores a bit for each byte, to say which are set.
#[repr(C, align(16))]
struct Aligned<const SIZE: usize, const PADDING: usize>([u8; SIZE], [u8; PADDING]);
