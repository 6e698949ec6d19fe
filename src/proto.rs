//! The messages and clients of package `life.v1`, generated from `proto/`.
//!
//! Later releases may add fields, enum values and methods. So build a message with
//! `..Default::default()`, give a `match` a wildcard, and leave the hidden server traits alone.
#![allow(missing_docs, clippy::large_enum_variant)]

tonic::include_proto!("life.v1");

/// The protos with their comments, as an encoded `FileDescriptorSet`.
pub(crate) const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");
