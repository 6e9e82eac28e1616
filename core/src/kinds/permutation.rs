//! A keyed shuffle of the numbers below `radix ^ digits`: FF1 (NIST SP 800-38G) over AES-128.
//!
//! This is the standard's algorithm for the case in which each half of a number fits 32 bits and a
//! round's input fits one block, so that a round is one AES call on machine words. The general `fpe`
//! crate takes four times as long. The tests check this against it, and against NIST's samples.

use aes::Aes128Enc;
use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherEncBackend, BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, KeyInit};

use crate::Invalid;

pub const KEY_LEN: usize = 16;

const ROUNDS: u8 = 10;
/// The smallest domain that the standard allows.
const MIN_DOMAIN: u64 = 1_000_000;

/// Each tweak, of `TWEAK` bytes, picks another shuffle.
pub struct Permutation<const TWEAK: usize> {
    cipher: Box<Aes128Enc>,
    /// The standard's block P, encrypted: where each round's CBC-MAC starts.
    prefix: u128,
    /// How many values the left half has, and the right.
    moduli: [u64; 2],
    /// The width that a half is given in a round's input: the standard's b, in bits.
    half_bits: u32,
}

impl<const TWEAK: usize> Permutation<TWEAK> {
    pub fn new(key: Option<&[u8]>, radix: u8, digits: u8) -> Result<Self, Invalid> {
        const { assert!(TWEAK + 1 + 4 <= 16) };
        let cipher = key.and_then(|key| Aes128Enc::new_from_slice(key).ok());
        let cipher = cipher.ok_or_else(|| Invalid::new(format!("key must have {KEY_LEN} bytes")))?;
        let left_digits = digits / 2;
        let moduli = [left_digits, digits - left_digits].map(|digits| u64::from(radix).saturating_pow(digits.into()));
        if moduli[1] > 1 << 32 || !(MIN_DOMAIN..=1 << 63).contains(&moduli[0].saturating_mul(moduli[1])) {
            return Err(Invalid::new("scrambling needs between a million and 2^63 values"));
        }
        let mut prefix = [1, 2, 1, 0, 0, radix, ROUNDS, left_digits, 0, 0, 0, digits, 0, 0, 0, TWEAK as u8].into();
        cipher.encrypt_block(&mut prefix);
        let half_bits = ((moduli[1] - 1).ilog2() + 1).next_multiple_of(8);
        Ok(Self { cipher: Box::new(cipher), prefix: u128::from_be_bytes(prefix.into()), moduli, half_bits })
    }

    pub fn scramble(&self, tweak: [u8; TWEAK], number: u64) -> u64 {
        self.feistel::<true>(tweak, number)
    }

    pub fn unscramble(&self, tweak: [u8; TWEAK], number: u64) -> u64 {
        self.feistel::<false>(tweak, number)
    }

    fn feistel<const FORWARD: bool>(&self, tweak: [u8; TWEAK], number: u64) -> u64 {
        let mut padded = [0; 16];
        padded[..TWEAK].copy_from_slice(&tweak);
        let mut halves = [number / self.moduli[1], number % self.moduli[1]];
        let Self { moduli, half_bits, .. } = *self;
        let base = self.prefix ^ u128::from_be_bytes(padded);
        // One call for all rounds, since each call first works out which AES instructions there are.
        self.cipher.encrypt_with_backend(Rounds::<FORWARD> { halves: &mut halves, base, moduli, half_bits });
        halves[0] * self.moduli[1] + halves[1]
    }
}

struct Rounds<'a, const FORWARD: bool> {
    halves: &'a mut [u64; 2],
    base: u128,
    moduli: [u64; 2],
    half_bits: u32,
}

impl<const FORWARD: bool> BlockSizeUser for Rounds<'_, FORWARD> {
    type BlockSize = U16;
}

impl<const FORWARD: bool> BlockCipherEncClosure for Rounds<'_, FORWARD> {
    /// Even rounds change the left half by a function of the right, and odd ones the reverse. That
    /// is the standard's swap of A and B, without moving them.
    #[inline(always)]
    fn call<Aes: BlockCipherEncBackend<BlockSize = U16>>(self, aes: &Aes) {
        let mut halves = *self.halves;
        for step in 0..ROUNDS {
            let round = if FORWARD { step } else { ROUNDS - 1 - step };
            let side = usize::from(round % 2);
            let modulus = self.moduli[side];

            let input = u64::from(round) << self.half_bits | halves[1 - side];
            let mut block = (self.base ^ u128::from(input)).to_be_bytes().into();
            aes.encrypt_block_inplace(&mut block);
            let output = (u128::from_be_bytes(block.into()) >> 64) as u64;

            let offset = if modulus.is_power_of_two() { output & (modulus - 1) } else { output % modulus };
            let sum = halves[side] + if FORWARD { offset } else { modulus - offset };
            halves[side] = if sum >= modulus { sum - modulus } else { sum };
        }
        *self.halves = halves;
    }
}
