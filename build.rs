//! Compiles the protos with protox, so that building needs no `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    // The page is embedded, and the names of its files change with their contents.
    println!("cargo::rerun-if-changed=web/dist");
    let mut compiler = protox::Compiler::new(["proto"])?;
    // Source info carries the comments that reflection serves to `grpcurl describe`.
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(["life/v1/life_service.proto", "life/v1/session_service.proto"])?;

    let descriptors = PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin");
    fs::write(descriptors, compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .bytes(".")
        .server_mod_attribute(".", "#[doc(hidden)]")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
