//! Choosing vector instructions at run time, and compiling a loop for each choice.

use fearless_simd::{Level, Simd, u64x2};

use super::bits::Lanes;
use super::circuit::{Circuit, Circuits};
use super::life::Life;

/// A loop over cells. `run` and all that it calls must be `#[inline(always)]`, or
/// they are compiled without the vector instructions.
pub trait Job {
    type Output;

    fn run<S: Simd, V: Lanes<S>>(self, simd: S, circuits: Circuits<impl Circuit>) -> Self::Output;
}

/// An instruction set. Holding one proves that this processor has it.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::aarch64::Neon),
    Portable,
    /// AVX-512's eight lanes on narrower vectors, to test its layouts on any machine.
    #[cfg(test)]
    EightLanes,
}

impl Kernel {
    /// Those that this processor runs, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            Level::new().as_neon().map(Self::Neon),
            Some(Self::Portable),
        ]
        .into_iter()
        .flatten()
    }

    pub fn fastest() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable => "portable",
            #[cfg(test)]
            Self::EightLanes => "eight-lanes",
        }
    }

    #[inline(always)]
    pub(super) fn run<J: Job>(self, job: J, circuits: Circuits<impl Circuit>) -> J::Output {
        #[inline(always)]
        fn natively<S: Simd, V: Lanes<S>, J: Job>(
            simd: S,
            job: J,
            circuits: Circuits<impl Circuit>,
        ) -> J::Output {
            simd.vectorize(
                #[inline(always)]
                || job.run::<S, V>(simd, circuits),
            )
        }
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => natively::<_, fearless_simd::u64x8<_>, _>(simd, job, circuits),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => natively::<_, fearless_simd::u64x4<_>, _>(simd, job, circuits),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => natively::<_, u64x2<_>, _>(simd, job, circuits),
            Self::Portable => natively::<_, u64x2<_>, _>(baseline(), job, circuits),
            #[cfg(test)]
            Self::EightLanes => job.run::<_, fearless_simd::u64x8<_>>(baseline(), circuits),
        }
    }

    /// The 64-bit words in a vector.
    pub(in crate::engine) fn lanes(self) -> usize {
        struct CountLanes;
        impl Job for CountLanes {
            type Output = usize;

            fn run<S: Simd, V: Lanes<S>>(self, _: S, _: Circuits<impl Circuit>) -> usize {
                V::LEN
            }
        }
        self.run_without_circuit(CountLanes)
    }

    pub(in crate::engine) fn run_without_circuit<J: Job>(self, job: J) -> J::Output {
        self.run(job, [&Life::<false>; 2])
    }
}

/// What every processor of this family has. Plain integers would do, but vectors emulated
/// on them take minutes to compile.
fn baseline() -> impl Simd {
    #[cfg(target_arch = "x86_64")]
    return Level::baseline().as_sse2().expect("every x86-64 processor has SSE2");
    #[cfg(target_arch = "aarch64")]
    return Level::baseline().as_neon().expect("every AArch64 processor has NEON");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    fearless_simd::Fallback::new()
}
