//! Prost's codec with smaller buffers. Thousands of slow streams each hold one, and with tonic's
//! 8 KiB they push each other out of the cache.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstDecoder, ProstEncoder};

const BUFFER_BYTES: usize = 1 << 10;

/// Messages that are ready are sent together, up to this size.
const CHUNK_BYTES: usize = 32 << 10;

#[derive(Default)]
pub struct LeanCodec<T, U>(PhantomData<(T, U)>);

impl<T: Message + 'static, U: Message + Default + 'static> Codec for LeanCodec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = ProstDecoder<U>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstEncoder::new(BufferSettings::new(BUFFER_BYTES, CHUNK_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstDecoder::new(BufferSettings::new(BUFFER_BYTES, CHUNK_BYTES))
    }
}
