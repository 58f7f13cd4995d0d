use kernelsmith_model::{Backend, Format};
use kernelsmith_testing::samples;

use crate::{Contents, Kind, Window, archive};

fn list(bytes: &[u8]) -> std::io::Result<Contents> {
    crate::list(Window::new(&bytes, bytes.len() as u64))
}

#[test]
fn an_archive_s_code_is_found_among_other_members_and_named_after_its_source() {
    let host_only = samples::host_object("x86_64-pc-windows-msvc");
    let members =
        [("notes", &b"odd"[..]), ("host.obj", &host_only), ("x.o", &samples::cuda_object())];
    let bytes = samples::archive(&members);
    let Contents { code, kind, .. } = list(&bytes).unwrap();
    let [code] = &code[..] else { panic!("{code:?}") };
    assert_eq!((kind, code.backend, code.format), (Kind::Archive, Backend::Cuda, Format::Fatbin));
    assert_eq!(code.source.as_deref(), Some("address_space"));
    assert!(bytes[usize::try_from(code.range.start).unwrap()..].starts_with(b"\x50\xed\x55\xba"));
}

#[test]
fn no_part_of_an_object_or_of_a_member_passes_for_a_whole_one() {
    let object = samples::cuda_object();
    for length in (0..object.len()).step_by(97) {
        assert!(list(&object[..length]).is_err(), "{length}");
    }
    let bytes = samples::archive(&[("k.o", &object)]);
    assert_eq!(list(&bytes[..bytes.len() - 9]).unwrap_err().to_string(), "it is cut short");
    let error = list(&samples::archive(&[("k.o", &object[..999])])).unwrap_err();
    assert_eq!(error.to_string(), "in its member k.o, it is cut short");
}

#[test]
fn bsd_has_a_long_name_before_the_member_s_bytes() {
    let text = format!("!<arch>\n{:48}{:<10}`\nscan.cu.o\0\0\0body", "#1/12", 16);
    let bytes = text.as_bytes();
    let members = archive::members(Window::new(&bytes, bytes.len() as u64)).unwrap();
    assert_eq!(members[0].name, "scan.cu.o");
    assert_eq!(members[0].bytes.unwrap().read(0, 4).unwrap(), b"body");
}

#[cfg(feature = "decompress")]
#[test]
fn compressed_bundles_that_do_not_give_their_size_are_told_apart_and_expanded() {
    let mut section = samples::compressed_bundle(b"first");
    section.resize(4096, 0);
    section.extend(samples::compressed_bundle(b"second"));
    let mut expanded = Vec::new();
    for code in list(&section).unwrap().code {
        let range = code.range.start.try_into().unwrap()..code.range.end.try_into().unwrap();
        let compressed = crate::compression::Compressed::of_bundle(&section[range]).unwrap();
        let mut buffer = Vec::new();
        assert!(compressed.expand_into(&mut buffer).unwrap());
        expanded.push(String::from_utf8(buffer).unwrap());
    }
    assert_eq!(expanded, ["first", "second"]);
}
