//! A keyed shuffle of the numbers below `radix ^ digits`: FF1 (NIST SP 800-38G) over AES-128.
//!
//! The cipher is the `fpe` crate's. This file only lets it work on machine words.

use std::rc::Rc;

use aes::Aes128Enc;
use aes::cipher::consts::U16;
use aes::cipher::{BlockCipherEncClosure, BlockCipherEncrypt, BlockSizeUser, Key, KeyInit, KeySizeUser};
use arrayvec::ArrayVec;
use fpe::ff1::{FF1, NumeralString, Operations};

use crate::Invalid;

pub const KEY_LEN: usize = 16;

/// The smallest domain that the standard allows.
const MIN_DOMAIN: u64 = 1_000_000;

pub struct Permutation {
    cipher: FF1<SharedAes>,
    left: Half,
    right: Half,
}

impl Permutation {
    /// `radix ^ digits` must fit 63 bits, and each half of the digits 32.
    pub fn new(key: Option<&[u8]>, radix: u32, digits: u32) -> Result<Self, Invalid> {
        let key = key.filter(|key| key.len() == KEY_LEN);
        let key = key.ok_or_else(|| Invalid::new(format!("key must have {KEY_LEN} bytes")))?;
        let half = |digits| Half { value: 0, digits, modulus: u64::from(radix).pow(digits) };
        let (left, right) = (half(digits / 2), half(digits.div_ceil(2)));
        match FF1::new(key, radix) {
            Ok(cipher) if left.modulus * right.modulus >= MIN_DOMAIN => Ok(Self { cipher, left, right }),
            _ => Err(Invalid::new("scrambling needs at least a million values")),
        }
    }

    pub fn scramble(&self, tweak: &[u8], number: u64) -> u64 {
        Self::join(self.cipher.encrypt(tweak, &self.split(number)))
    }

    pub fn unscramble(&self, tweak: &[u8], number: u64) -> u64 {
        Self::join(self.cipher.decrypt(tweak, &self.split(number)))
    }

    fn split(&self, number: u64) -> Number {
        let Self { left, right, .. } = *self;
        Number(Half { value: number / right.modulus, ..left }, Half { value: number % right.modulus, ..right })
    }

    fn join<E>(number: Result<Number, E>) -> u64 {
        let Ok(Number(left, right)) = number else { unreachable!("FF1 refuses only domains that `new` refused") };
        left.value * right.modulus + right.value
    }
}

/// An AES key schedule that is cheap to clone, as `fpe` does in each of its ten rounds.
#[derive(Clone)]
struct SharedAes(Rc<Aes128Enc>);

impl KeySizeUser for SharedAes {
    type KeySize = U16;
}

impl BlockSizeUser for SharedAes {
    type BlockSize = U16;
}

impl KeyInit for SharedAes {
    fn new(key: &Key<Self>) -> Self {
        Self(Rc::new(Aes128Enc::new(key)))
    }
}

impl BlockCipherEncrypt for SharedAes {
    #[inline]
    fn encrypt_with_backend(&self, work: impl BlockCipherEncClosure<BlockSize = U16>) {
        self.0.encrypt_with_backend(work);
    }
}

struct Number(Half, Half);

impl NumeralString for Number {
    type Ops = Half;

    fn is_valid(&self, _radix: u32) -> bool {
        true
    }

    fn numeral_count(&self) -> usize {
        self.0.numeral_count() + self.1.numeral_count()
    }

    fn split(&self) -> (Half, Half) {
        (self.0, self.1)
    }

    fn concat(left: Half, right: Half) -> Self {
        Self(left, right)
    }
}

#[derive(Clone, Copy)]
struct Half {
    value: u64,
    digits: u32,
    modulus: u64,
}

impl Half {
    /// With halves of up to 32 bits, a round yields 8 bytes.
    #[inline]
    fn reduce(self, round: impl Iterator<Item = u8>) -> u64 {
        round.fold(0, |sum, byte| sum << 8 | u64::from(byte)) % self.modulus
    }
}

impl Operations for Half {
    type Bytes = ArrayVec<u8, 8>;

    fn numeral_count(&self) -> usize {
        self.digits as usize
    }

    #[inline]
    fn to_be_bytes(&self, _radix: u32, length: usize) -> Self::Bytes {
        let mut bytes = ArrayVec::from((self.value << (64 - 8 * length)).to_be_bytes());
        bytes.truncate(length);
        bytes
    }

    #[inline]
    fn add_mod_exp(self, round: impl Iterator<Item = u8>, _radix: u32, _digits: usize) -> Self {
        Self { value: (self.value + self.reduce(round)) % self.modulus, ..self }
    }

    #[inline]
    fn sub_mod_exp(self, round: impl Iterator<Item = u8>, _radix: u32, _digits: usize) -> Self {
        Self { value: (self.value + self.modulus - self.reduce(round)) % self.modulus, ..self }
    }
}
