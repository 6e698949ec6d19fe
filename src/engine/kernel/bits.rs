//! Vectors of cells, and the logic gates that work on them.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use fearless_simd::{Simd, SimdInt, u32x8, u64x2, u64x4, u64x8};

/// Cells side by side, one to a bit.
pub trait Bits:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    /// Whether circuits should count gates of three inputs, and not of two.
    const PREFERS_TERNARY: bool = false;

    /// The gate with this truth table, if it is one instruction. See [`gate`].
    #[inline(always)]
    fn ternary<const TABLE: i32>(self, _b: Self, _c: Self) -> Option<Self> {
        None
    }
}

/// A vector of 64-cell words.
pub trait Lanes<S: Simd>: SimdInt<S, Element = u64> + Bits {}

impl<S: Simd, V: SimdInt<S, Element = u64> + Bits> Lanes<S> for V {}

impl Bits for u64 {}

impl<S: Simd> Bits for u64x2<S> {}

impl<S: Simd> Bits for u64x4<S> {}

impl<S: Simd> Bits for u32x8<S> {
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn ternary<const TABLE: i32>(self, b: Self, c: Self) -> Option<Self> {
        use fearless_simd::SimdInto;
        let avx512 = self.simd.level().as_avx512()?;
        Some(
            x86::ternary_256::<TABLE>(avx512, self.into(), b.into(), c.into()).simd_into(self.simd),
        )
    }
}

impl<S: Simd> Bits for u64x8<S> {
    const PREFERS_TERNARY: bool = true;

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn ternary<const TABLE: i32>(self, b: Self, c: Self) -> Option<Self> {
        use fearless_simd::SimdInto;
        let avx512 = self.simd.level().as_avx512()?;
        Some(
            x86::ternary_512::<TABLE>(avx512, self.into(), b.into(), c.into()).simd_into(self.simd),
        )
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{
        __m256i, __m512i, _mm256_ternarylogic_epi64, _mm512_ternarylogic_epi64,
    };

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn ternary_256<const TABLE: i32>(
            avx512: Avx512,
            a: __m256i,
            b: __m256i,
            c: __m256i,
        ) -> __m256i {
            _mm256_ternarylogic_epi64::<TABLE>(a, b, c)
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn ternary_512<const TABLE: i32>(
            avx512: Avx512,
            a: __m512i,
            b: __m512i,
            c: __m512i,
        ) -> __m512i {
            _mm512_ternarylogic_epi64::<TABLE>(a, b, c)
        }
    );
}

/// A formula of three vectors, as one instruction on AVX-512, which the compiler finds only for
/// the simplest. Its truth table is the formula's value on three bytes that hold every case.
macro_rules! gate {
    ($a:ident, $b:ident, $c:ident => $formula:expr) => {{
        const TABLE: i32 = {
            let ($a, $b, $c) = (0b1111_0000, 0b1100_1100, 0b1010_1010);
            $formula & 0xff
        };
        match $a.ternary::<TABLE>($b, $c) {
            Some(fused) => fused,
            None => $formula,
        }
    }};
}
pub(super) use gate;

/// A full adder: the ones and the twos of `a + b + c`.
#[inline(always)]
pub fn add<V: Bits>(a: V, b: V, c: V) -> (V, V) {
    (gate!(a, b, c => a ^ b ^ c), gate!(a, b, c => (a & b) | ((a ^ b) & c)))
}

#[inline(always)]
pub fn choose<V: Bits>(test: V, when_clear: V, when_set: V) -> V {
    gate!(test, when_clear, when_set => when_clear ^ (test & (when_clear ^ when_set)))
}

/// Counts the live cells in each lane. A vector population count is slow on most processors,
/// so rows go through an adder, and only its twos are counted, a turn late.
pub struct Tally<V> {
    ones: V,
    twos: V,
    pairs: V,
}

impl<V: Bits> Tally<V> {
    #[inline(always)]
    pub fn new(zero: V) -> Self {
        Self { ones: zero, twos: zero, pairs: zero }
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, [upper, lower]: [V; 2])
    where
        V: Lanes<S>,
    {
        self.pairs += self.twos.count_ones();
        (self.ones, self.twos) = add(upper, lower, self.ones);
    }

    #[inline(always)]
    pub fn total<S: Simd>(self) -> V
    where
        V: Lanes<S>,
    {
        ((self.pairs + self.twos.count_ones()) << 1) + self.ones.count_ones()
    }
}
