//! The messages and clients of package `life.v1`, generated from `proto/`.
//!
//! Later releases may add fields, enum values and methods. So build a message with
//! `..Default::default()`, give a `match` a wildcard, and leave the hidden server traits alone.
#![allow(missing_docs, clippy::large_enum_variant)]

use std::sync::LazyLock;

use prost_reflect::DescriptorPool;

tonic::include_proto!("life.v1");

/// Every proto that the server speaks, with comments, as encoded `FileDescriptorSet`s. The
/// errors' details are among them, or grpcurl could not show those.
pub(crate) const DESCRIPTOR_SETS: [&[u8]; 5] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.binpb")),
    tonic_health::pb::FILE_DESCRIPTOR_SET,
    tonic_types::pb::FILE_DESCRIPTOR_SET,
    tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
    tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
];

pub(crate) static DESCRIPTORS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::global();
    for set in DESCRIPTOR_SETS {
        pool.decode_file_descriptor_set(set).expect("the descriptors were compiled in");
    }
    pool
});
