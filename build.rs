//! Generates the gRPC code from `proto/`. The protobuf compiler is a Rust library, so the build
//! needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto/life");
    // The page is embedded, and the names of its files change with their contents.
    println!("cargo::rerun-if-changed=web/dist");

    let mut compiler = protox::Compiler::new(["proto"])?;
    // Source info carries the comments that reflection serves to `grpcurl describe`.
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(["life/v1/life_service.proto", "life/v1/session_service.proto"])?;

    let output = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output.join("descriptors.binpb"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .bytes(".")
        .server_mod_attribute(".", "#[doc(hidden)]")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
