//! Bytes that keep something alive, such as a reservation, until they have been sent.

use bytes::Bytes;

struct Holding<B, G> {
    bytes: B,
    _guard: G,
}

impl<B: AsRef<[u8]>, G> AsRef<[u8]> for Holding<B, G> {
    fn as_ref(&self) -> &[u8] {
        self.bytes.as_ref()
    }
}

/// `guard` is dropped with the last slice of the result.
pub fn holding(bytes: impl AsRef<[u8]> + Send + 'static, guard: impl Send + 'static) -> Bytes {
    Bytes::from_owner(Holding { bytes, _guard: guard })
}
