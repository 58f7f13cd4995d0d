/// One source file, or one variant of it, in all its forms.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The path below its folder, without the extension.
    pub name: &'static str,
    /// The backend that built the module.
    pub backend: Backend,
    /// The module's binaries and texts.
    pub images: &'static [Image],
}

impl Module {
    /// The module's first image of this format.
    #[must_use]
    pub fn image(&self, format: Format) -> Option<&'static Image> {
        self.images.iter().find(|image| image.format == format)
    }

    /// The module's image of this format for this target.
    #[must_use]
    pub fn image_for(&self, format: Format, target: &str) -> Option<&'static Image> {
        self.images.iter().find(|image| image.format == format && image.target == target)
    }
}
