//! No password, and no value in a variable of flags, reaches a message or a file that is kept.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc;

use kernelsmith::Build;
use kernelsmith::report::ErrorCode;

use crate::cuda::FILL;
use crate::support::{Project, assert_has};

const SECRET: &str = "hunter2";

/// A build that writes all that it can, in the test's folder.
fn talkative(project: &Project) -> Build {
    let mut build = project.build();
    build
        .dump_dir(project.home.join("dump"))
        .env("KERNELSMITH_PROGRESS", project.home.join("progress"));
    build
}

/// The files in the test's folder that have the secret, but for the policy.
fn leaks(project: &Project) -> Vec<String> {
    let has_secret = |path: &Path| {
        fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(SECRET))
    };
    let all = walkdir::WalkDir::new(&project.home).into_iter().map(|it| it.unwrap().into_path());
    let leaking = all.filter(|path| !path.ends_with("kernelsmith.toml") && has_secret(path));
    leaking.map(|path| path.display().to_string()).collect()
}

/// A server that refuses every request. Gives its port, and the credentials that it is sent.
fn refusing_server() -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, credentials) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            for line in lines.take_while(|line| !line.is_empty()) {
                if let Some(sent) = line.strip_prefix("Authorization: Basic ") {
                    sender.send(sent.to_owned()).ok();
                }
            }
            let answer = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"test\"\r\n\
                          Content-Length: 0\r\nConnection: close\r\n\r\n";
            stream.write_all(answer.as_bytes()).ok();
        }
    });
    (port, credentials)
}

#[test]
fn a_password_in_a_dependency_s_url_reaches_its_server_and_nothing_else() {
    let project = Project::cuda(FILL);
    let (port, credentials) = refusing_server();
    let failure = |user: &str, rest: &str| {
        let url = format!("http://{user}@127.0.0.1:{port}/lib");
        let rev = "1".repeat(40);
        project.policy(&format!("dependencies.lib = {{ git = '{url}', rev = '{rev}', {rest} }}"));
        let mut build = talkative(&project);
        // Neither the proxy nor the credential helpers of whoever runs the test take part.
        build.env("no_proxy", "127.0.0.1").env("GIT_CONFIG_GLOBAL", "/dev/null");
        let error = build.env("GIT_CONFIG_NOSYSTEM", "1").try_run().unwrap_err();
        assert!(!error.to_string().contains(SECRET), "{error}");
        assert_eq!(leaks(&project), [""; 0]);
        error
    };
    for user in [format!("me:{SECRET}"), SECRET.to_owned()] {
        let error = failure(&user, "include = 'include'");
        assert_eq!(error.code(), ErrorCode::FetchFailed);
        assert_has(error, &[&format!("of http://***@127.0.0.1:{port}/lib")]);
    }
    // "me:hunter2" in Base64.
    assert!(credentials.try_iter().any(|sent| sent == "bWU6aHVudGVyMg=="));
    assert_has(project.read("../progress"), &["\"fetching\""]);
    assert_has(failure(&format!("me:{SECRET}"), "include = 7"), &["kernelsmith.toml:1", "***@"]);
}

/// Builds an embedded and a linked source, and then a broken one, with the secret in `variable`.
fn assert_keeps_a_macro_secret(extension: &str, source: &str, table: &str, variable: &str) {
    let project = Project::new();
    let source = format!("#ifndef TOKEN\n#error the variable is not passed on\n#endif\n{source}");
    project.write(&format!("kernels/k.{extension}"), &source);
    project.write(&format!("kernels/linked.{extension}"), source.replace("fill", "other"));
    project.policy(&format!("[[source]]\nfiles = 'kernels/linked.*'\nlink = true\n{table}"));
    let mut build = talkative(&project);
    build.env(variable, format!("-DTOKEN={SECRET}"));
    build.clone().env("KERNELSMITH_EXPORT", "1").try_run().unwrap();
    assert_eq!(leaks(&project), [""; 0]);

    project.write(&format!("kernels/k.{extension}"), "not C++");
    project.write(&format!("kernels/linked.{extension}"), "neither is this");
    let error = build.try_run().unwrap_err();
    assert_eq!(error.code(), ErrorCode::CompileFailed);
    assert!(!error.to_string().contains(SECRET), "{error}");
    assert_eq!(leaks(&project), [""; 0]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_macro_in_a_variable_of_nvcc_is_in_no_message_dump_export_or_cache_entry() {
    assert_keeps_a_macro_secret("cu", FILL, "", "NVCC_APPEND_FLAGS");
}

#[test]
#[ignore = "slow: scripts/slow"]
fn a_macro_in_a_variable_of_hipcc_is_in_no_message_dump_export_or_cache_entry() {
    let source = format!("#include <hip/hip_runtime.h>\n{FILL}");
    let table = "[hip]\ntargets = 'gfx90a'";
    assert_keeps_a_macro_secret("hip", &source, table, "HIPCC_COMPILE_FLAGS_APPEND");
}
