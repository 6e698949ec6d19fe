//! What the protos say about each method, so that the layers need no lists of their own.

use std::sync::LazyLock;

use foldhash::HashMap;
use prost_reflect::MethodDescriptor;

use crate::access::Role;
use crate::proto::{DESCRIPTORS, life_service_server, session_service_server};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Life,
    Sessions,
    Health,
    Reflection,
}

pub struct Method {
    pub service: Service,
    pub descriptor: MethodDescriptor,
    pub streams_requests: bool,
    pub streams_replies: bool,
}

static BY_PATH: LazyLock<HashMap<String, Method>> = LazyLock::new(|| {
    let methods = DESCRIPTORS.services().flat_map(|service| service.methods().collect::<Vec<_>>());
    let entry = |descriptor: MethodDescriptor| {
        let parent = descriptor.parent_service();
        let service = match parent.full_name() {
            life_service_server::SERVICE_NAME => Service::Life,
            session_service_server::SERVICE_NAME => Service::Sessions,
            tonic_health::pb::health_server::SERVICE_NAME => Service::Health,
            _ => Service::Reflection,
        };
        let (streams_requests, streams_replies) =
            (descriptor.is_client_streaming(), descriptor.is_server_streaming());
        let path = format!("/{}/{}", parent.full_name(), descriptor.name());
        (path, Method { service, descriptor, streams_requests, streams_replies })
    };
    methods.map(entry).collect()
});

impl Method {
    /// The method at an HTTP path.
    pub fn at(path: &str) -> Option<&'static Self> {
        BY_PATH.get(path)
    }

    pub fn name(&self) -> &str {
        self.descriptor.name()
    }

    /// The lowest role that may call this method. A session's sharing setting is checked later.
    pub fn least_role(&self) -> Role {
        let computes = self.service == Service::Life && self.name() != "GetServerInfo";
        if computes { Role::Guest } else { Role::Viewer }
    }

    /// Load balancers make this call, and even a full server must answer it.
    pub fn is_health_check(&self) -> bool {
        self.service == Service::Health && !self.streams_replies
    }
}
