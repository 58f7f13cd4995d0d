//! The constants of one image, and the files that they include.

use std::borrow::Cow;

use kernelsmith_model::{Format, Image};

use crate::expr::{Expr, ToExpr, structure};
use crate::writer::Writer;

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
    let high = |it: u8| DIGITS[it as usize >> 4];
    let low = |it: u8| DIGITS[it as usize & 15];
    let mut array = b"[\n".to_vec();
    for &[a, b, c, d] in bytes.as_chunks().0 {
        array.extend_from_slice(&[
            b'0',
            b'x',
            high(d),
            low(d),
            high(c),
            low(c),
            b'_',
            high(b),
            low(b),
            high(a),
            low(a),
            b',',
            b'\n',
        ]);
    }
    array.extend_from_slice(b"]\n");
    array
}

fn companion_file(image: &Image) -> String {
    format!("{}.in", image.file)
}

/// The first of `names` is the constant's, and the others are aliases. `size` is the image's length.
pub(crate) fn write(
    code: &mut Writer,
    image: &Image,
    size: usize,
    names: &[String],
    kernels: &Expr,
) {
    let name = &names[0];
    let target = image.target.to_string();
    let format = image.format;
    let bytes = write_bytes(code, image, size, name);
    let value = structure!(Image {
        target,
        format,
        bytes,
        kernels,
        spirv: crate::reflection::of_image(image)
    });
    code.item(format_args!("The `{format}` for `{target}`.")).constant(name, "Image", value);

    let view = view_type(format);
    if let Some((suffix, ty)) = view {
        code.item(format_args!("`{name}`, as a `{ty}`.")).constant(
            format_args!("{name}{suffix}"),
            ty,
            view_value(image),
        );
    }
    let forms = [("", "Image")].into_iter().chain(view);
    for (suffix, ty) in forms {
        for alias in &names[1..] {
            code.item(format_args!(
                "`{name}{suffix}`, by a name that does not depend on the targets."
            ))
            .constant(
                format_args!("{alias}{suffix}"),
                ty,
                format_args!("{name}{suffix}"),
            );
        }
    }
}

/// Writes a `static`, so that the bytes are in the program once, however often they are named.
fn write_bytes(code: &mut Writer, image: &Image, size: usize, name: &str) -> Expr {
    let (file, size) = match image.format {
        Format::Object => return Expr::code("&[]"),
        Format::Ptx if size > 0 => (companion_file(image), size + 1),
        _ => (image.file.clone(), size),
    };
    let file = file.to_expr();
    let size = size.to_expr();
    code.undocumented().statement(format_args!(
        "static {name}_BYTES: Aligned<[u8; {size}]> = Aligned(*include_bytes!({file}))"
    ));
    Expr::code(format_args!("&{name}_BYTES.0"))
}

/// The suffix and the type of the constant that has an image of `format` as words or as text.
pub(crate) fn view_type(format: Format) -> Option<(&'static str, &'static str)> {
    match format {
        Format::Spirv => Some(("_WORDS", "&[u32]")),
        _ => format.is_text().then_some(("_TEXT", "&str")),
    }
}

fn view_value(image: &Image) -> Expr {
    match image.format {
        Format::Spirv => Expr::call("&include!", &[&companion_file(image)]),
        _ => Expr::call("include_str!", &[&image.file]),
    }
}
