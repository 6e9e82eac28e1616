//! Short unguessable codes for people to read out and type in.

use arrayvec::ArrayString;

use super::{Permutation, Spec, offensive};
use crate::Invalid;
use crate::engine::Position;

/// No 0 or O, and no 1 or I.
const ALPHABET: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const MAX_LENGTH: u32 = 12;
/// Longer input is no code, however it is spaced.
const MAX_TYPED_BYTES: usize = 256;

/// A code, with its check character if it has one.
pub type Spelling = ArrayString<{ MAX_LENGTH as usize + 1 }>;

pub struct Code {
    length: u32,
    check_char: bool,
    permutation: Permutation<0>,
}

impl Code {
    pub(super) fn new(spec: &Spec) -> Result<Self, Invalid> {
        let length = Invalid::unless_given("code_length", spec.code_length)?;
        let length = Invalid::unless_within("length", length, 4..=MAX_LENGTH)?;
        let permutation = Permutation::new(spec.key.as_deref(), 32, length as u8)?;
        Ok(Self { length, check_char: spec.check_char, permutation })
    }

    pub(super) const fn ceiling(&self) -> Position {
        1 << (5 * self.length)
    }

    pub(super) const fn length(&self) -> usize {
        self.length as usize + self.check_char as usize
    }

    /// The code at `position`, unless it spells an offensive word and must be skipped.
    pub fn code(&self, position: Position) -> Option<Spelling> {
        Some(self.spell(self.permutation.scramble([], position - 1))).filter(|code| !offensive::is_in(code))
    }

    /// Reads a code in any case, with any spaces and hyphens. Returns it as it was issued, too.
    pub fn read(&self, typed: &str) -> Option<(Position, Spelling)> {
        if typed.len() > MAX_TYPED_BYTES {
            return None;
        }
        let mut code = Spelling::new();
        for character in typed.chars().filter(|&character| !is_spacing(character)) {
            code.try_push(character.to_ascii_uppercase()).ok()?;
        }
        let number = code
            .as_bytes()
            .get(..self.length as usize)?
            .iter()
            .try_fold(0, |number, character| Some(number << 5 | ALPHABET.binary_search(character).ok()? as u64))?;
        (self.spell(number) == code).then(|| (self.permutation.unscramble([], number) + 1, code))
    }

    /// The check character is the digits' polynomial over GF(32), evaluated at a primitive element.
    /// Every place has a weight of its own and none is 0, so it catches any one wrong character and
    /// any swap.
    fn spell(&self, number: u64) -> Spelling {
        let mut code = Spelling::new();
        let mut check = 0;
        for place in (0..self.length).rev() {
            let digit = (number >> (5 * place) & 31) as usize;
            code.push(ALPHABET[digit].into());
            check = times_x(check ^ digit);
        }
        if self.check_char {
            code.push(ALPHABET[check].into());
        }
        code
    }
}

/// Multiplies by x, modulo x^5 + x^2 + 1.
const fn times_x(element: usize) -> usize {
    (element << 1) ^ ((element >> 4) * 0b10_0101)
}

/// What people put between the characters of a number, and the dashes that editors turn it into.
pub(super) fn is_spacing(character: char) -> bool {
    character.is_whitespace() || matches!(character, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}
