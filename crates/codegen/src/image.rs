//! The constants of one image, and the files that they include.
//!
//! The bytes of an image are a `static`, so a program has them once, however often it names them.
//! An rlib has a `static` twice, in its object and in its metadata, and a `const` in its metadata.

use std::borrow::Cow;

use kernelsmith_model::{Format, Image};

use crate::expr::{Expr, ToExpr};
use crate::reflection;
use crate::writer::Writer;

/// The alignment of the generated type `Aligned`.
const ALIGNMENT: usize = 16;

/// The file that the generated code includes beside an image's own, if it needs one, and
/// the parts of its contents.
pub fn companion<'a>(image: &Image, bytes: &'a [u8]) -> Option<(String, Vec<Cow<'a, [u8]>>)> {
    let contents = match image.format {
        Format::Ptx if !bytes.is_empty() => vec![bytes.into(), b"\0".into()],
        // As literals: to see bytes as words would take `unsafe`, which the crate may forbid.
        Format::Spirv => vec![word_array(bytes).into()],
        _ => return None,
    };
    Some((companion_file(image), contents))
}

/// A word on each line. Every build writes this at opt-level 0, where `write!` is several times slower.
fn word_array(bytes: &[u8]) -> Vec<u8> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let high = |byte: u8| DIGITS[byte as usize >> 4];
    let low = |byte: u8| DIGITS[byte as usize & 15];
    let mut array = b"[\n".to_vec();
    for &[a, b, c, d] in bytes.as_chunks().0 {
        #[rustfmt::skip]
        array.extend_from_slice(&[
            b'0', b'x', high(d), low(d), high(c), low(c), b'_', high(b), low(b), high(a), low(a), b',', b'\n',
        ]);
    }
    array.extend_from_slice(b"]\n");
    array
}

fn companion_file(image: &Image) -> String {
    format!("{}.in", image.file)
}

/// Declares `Image` and `Aligned`.
pub(crate) fn declare(code: &mut Writer, has_reflection: bool) {
    code.item("One form of a module.")
        .attribute("derive(Clone, Copy)")
        .attribute("non_exhaustive")
        .open("pub struct Image");
    code.member(
        "The target, or `all` if the image holds the code for all of the module's targets.",
        "pub target: &'static str",
    );
    code.member("The format of `bytes`.", "pub format: Format");
    code.member(
        "Ready for the driver: aligned to 16 bytes, and PTX ends in NUL. An object is linked into\n\
         the program instead, and has none.",
        "pub bytes: &'static [u8]",
    );
    code.member("The image's entry points.", "pub kernels: &'static [Kernel]");
    if has_reflection {
        code.member("The reflection data of a SPIR-V image.", "pub spirv: Option<Spirv>");
    }
    code.close();
    code.line(include_str!("templates/image.rs"));
}

/// The index of the image of `format` that has the oldest target.
pub(crate) fn oldest(format: Format, images: &[Image]) -> Option<usize> {
    let mut oldest: Option<usize> = None;
    for (index, image) in images.iter().enumerate() {
        if image.format == format && oldest.is_none_or(|other| image.target < images[other].target)
        {
            oldest = Some(index);
        }
    }
    oldest
}

/// A second constant of an image, which has it as words or as text.
pub(crate) struct View {
    /// What follows the image's name in the constant's.
    pub(crate) suffix: &'static str,
    pub(crate) ty: &'static str,
    /// The value of an image that has no bytes.
    pub(crate) empty: &'static str,
}

impl View {
    pub(crate) fn of(format: Format) -> Option<Self> {
        if format == Format::Spirv {
            Some(Self { suffix: "_WORDS", ty: "&[u32]", empty: "&[]" })
        } else if format.is_text() {
            Some(Self { suffix: "_TEXT", ty: "&str", empty: "\"\"" })
        } else {
            None
        }
    }
}

/// The generated `Image`, with these expressions for its `bytes` and its `kernels`.
pub(crate) fn value(image: &Image, bytes: &Expr, kernels: &Expr, has_reflection: bool) -> Expr {
    let target = image.target.to_string();
    let spirv = reflection::of_image(image);
    let mut fields: Vec<(&str, &dyn ToExpr)> = vec![
        ("target", &target),
        ("format", &image.format),
        ("bytes", bytes),
        ("kernels", kernels),
    ];
    if has_reflection {
        fields.push(("spirv", &spirv));
    }
    Expr::structure("Image", &fields)
}

/// The first of `names` is the constant's, and the others are aliases. `size` is the image's length.
pub(crate) fn write(
    code: &mut Writer,
    image: &Image,
    size: usize,
    names: &[String],
    kernels: &Expr,
    has_reflection: bool,
) {
    let name = &names[0];
    let bytes = write_bytes(code, image, size, name);
    code.item(format_args!("The `{}` for `{}`.", image.format, image.target)).constant(
        name,
        "Image",
        &value(image, &bytes, kernels, has_reflection),
    );

    let view = View::of(image.format);
    if let Some(View { suffix, ty, .. }) = view {
        code.item(format_args!("`{name}`, as a `{ty}`.")).constant(
            &format!("{name}{suffix}"),
            ty,
            &view_value(image, size),
        );
    }
    write_aliases(code, names, "", "Image");
    if let Some(View { suffix, ty, .. }) = view {
        write_aliases(code, names, suffix, ty);
    }
}

fn write_aliases(code: &mut Writer, names: &[String], suffix: &str, ty: &str) {
    let original = format!("{}{suffix}", names[0]);
    for alias in &names[1..] {
        code.item(format_args!("`{original}`, by a name that does not depend on the targets."))
            .constant(&format!("{alias}{suffix}"), ty, &original);
    }
}

/// Writes the `static` of the image's bytes, and returns the expression for their slice.
fn write_bytes(code: &mut Writer, image: &Image, size: usize, name: &str) -> Expr {
    let (file, size) = match image.format {
        Format::Object => return Expr::code("&[]"),
        Format::Ptx if size > 0 => (companion_file(image), size + 1),
        _ => (image.file.clone(), size),
    };
    let padding = size.next_multiple_of(ALIGNMENT) - size;
    code.undocumented().statement(format_args!(
        "static {name}_BYTES: Aligned<{}, {padding}> = Aligned(*include_bytes!({}), [0; {padding}])",
        size.to_expr(),
        file.to_expr()
    ));
    Expr::code(format_args!("&{name}_BYTES.0"))
}

fn view_value(image: &Image, size: usize) -> String {
    if image.format == Format::Spirv {
        // In a `const`, each literal would take some 18 bytes of an rlib's metadata.
        let count = (size / size_of::<u32>()).to_expr();
        let file = companion_file(image).to_expr();
        format!("{{ static WORDS: [u32; {count}] = include!({file}); &WORDS }}")
    } else {
        // If a constant is a bare literal, the metadata has that once more, escaped, for rustdoc.
        format!("::core::convert::identity(include_str!({}))", image.file.to_expr())
    }
}
