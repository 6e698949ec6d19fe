//! Vectors of cells, and the logic gates that work on them.

use std::ops::{BitAnd, BitOr, BitXor, Not};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Bytes, Simd, SimdBase, SimdInt, u32x8, u32x16, u64x2, u64x4, u64x8};

/// As many words as the widest vector has, aligned so that no vector straddles two cache lines.
#[derive(Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine(pub [u64; 8]);

impl CacheLine {
    /// Sets a bit. They are counted from the highest of the first word.
    pub fn set(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (63 - bit % 64);
    }

    /// As much of it as fits a vector.
    #[inline(always)]
    pub fn vector<S: Simd, V: Vector<S>>(&self, simd: S) -> V {
        let bytes = &bytemuck::bytes_of(self)[..V::ByteVector::LEN];
        V::from_bytes(V::ByteVector::from_slice(simd, bytes))
    }
}

/// Cells side by side, one to a bit.
pub trait Bits:
    Copy + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
    /// Whether circuits should count gates of three inputs, and not of two.
    #[inline(always)]
    fn prefers_ternary(self) -> bool {
        self.ternary::<0>(self, self).is_some()
    }

    /// The gate with this truth table, if it is one instruction. See [`gate`].
    #[inline(always)]
    fn ternary<const TABLE: i32>(self, _b: Self, _c: Self) -> Option<Self> {
        None
    }
}

/// A vector of cells, in lanes of any width.
pub trait Vector<S: Simd>: SimdInt<S> + Bits {
    #[inline(always)]
    fn from_byte(simd: S, byte: u8) -> Self {
        Self::from_bytes(SimdBase::splat(simd, byte))
    }
}

impl<S: Simd, V: SimdInt<S> + Bits> Vector<S> for V {}

/// A vector of 64-cell words.
pub trait Lanes<S: Simd>: Vector<S, Element = u64> {
    /// Vector `index` of a list of words.
    #[inline(always)]
    fn load(simd: S, words: &[u64], index: usize) -> Self {
        Self::from_slice(simd, &words[index * Self::LEN..][..Self::LEN])
    }

    #[inline(always)]
    fn store(self, words: &mut [u64], index: usize) {
        self.store_slice(&mut words[index * Self::LEN..][..Self::LEN]);
    }

    /// Each lane takes the word of the one before it, and the first lane the last of `before`.
    #[inline(always)]
    fn after(self, before: Self) -> Self {
        match Self::LEN {
            2 => before.slide::<1>(self),
            4 => before.slide::<3>(self),
            _ => before.slide::<7>(self),
        }
    }
}

impl<S: Simd, V: Vector<S, Element = u64>> Lanes<S> for V {}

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

impl<S: Simd> Bits for u32x16<S> {
    #[inline(always)]
    fn ternary<const TABLE: i32>(self, b: Self, c: Self) -> Option<Self> {
        let words: u64x8<S> = self.bitcast();
        Some(words.ternary::<TABLE>(b.bitcast(), c.bitcast())?.bitcast())
    }
}

impl<S: Simd> Bits for u64x8<S> {
    /// Also where the tests emulate these lanes, so that they try those circuits.
    #[inline(always)]
    fn prefers_ternary(self) -> bool {
        true
    }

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

/// `a ^ (b & c)`, of which any function of bits can be built.
#[inline(always)]
pub fn xor_and<V: Bits>(a: V, b: V, c: V) -> V {
    gate!(a, b, c => a ^ (b & c))
}

/// Counts the live cells in each lane. A vector population count is slow without AVX-512, so there
/// rows go through adders, and only their fours are counted.
pub struct Tally<V> {
    ones: V,
    twos: V,
    /// How many fours, and how many cells that were counted directly.
    fours: V,
    count: V,
    /// What waits for its partner: a row, and the twos of a pair of rows.
    waiting: [V; 2],
}

impl<V: Bits> Tally<V> {
    #[inline(always)]
    pub fn new(zero: V) -> Self {
        Self { ones: zero, twos: zero, fours: zero, count: zero, waiting: [zero; 2] }
    }

    /// Takes rows 1 to 4 of each block.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, y: usize, cells: V)
    where
        V: Lanes<S>,
    {
        if cells.prefers_ternary() {
            self.count += cells.count_ones();
            return;
        }
        if y % 2 == 1 {
            self.waiting[0] = cells;
            return;
        }
        let twos;
        (self.ones, twos) = add(self.waiting[0], cells, self.ones);
        if y == 2 {
            self.waiting[1] = twos;
            return;
        }
        let fours;
        (self.twos, fours) = add(self.waiting[1], twos, self.twos);
        self.fours += fours.count_ones();
    }

    #[inline(always)]
    pub fn total<S: Simd>(self) -> V
    where
        V: Lanes<S>,
    {
        self.count + (self.fours << 2) + (self.twos.count_ones() << 1) + self.ones.count_ones()
    }
}
