//! Renews `src/proto` from `proto/`. What it writes is committed, so that a first build need not
//! compile a protobuf compiler.

use std::{error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut compiler = protox::Compiler::new([root.join("proto")])?;
    // Source info carries the comments that reflection serves to `grpcurl describe`.
    compiler.include_source_info(true).include_imports(true);
    compiler.open_files(["life/v1/life_service.proto", "life/v1/session_service.proto"])?;

    let output = root.join("src/proto");
    fs::write(output.join("descriptors.binpb"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .out_dir(output)
        .bytes(".")
        .server_mod_attribute(".", "#[doc(hidden)]")
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
