//! The messages, clients and servers of package `life.v1`, generated from `proto/`.
#![allow(missing_docs, clippy::large_enum_variant)]

tonic::include_proto!("life.v1");

/// The protos with their comments, as an encoded `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
