//! Short unguessable codes for people to read out and type in.

mod alphabet;
mod check;
mod offensive;

use arrayvec::{ArrayString, ArrayVec};

use self::alphabet::Alphabet;
pub(super) use self::alphabet::DEFAULT as DEFAULT_ALPHABET;
use self::check::check_digit;
use super::permutation::{Halves, MIN_DOMAIN};
use super::prefix::{MAX_PREFIX, prefix_of};
use super::typed::{is_spacing, normalized, stands_for};
use super::{LAST_POSITION, Lookahead, Permutation, Spec};
use crate::Invalid;
use crate::engine::Position;

const MAX_LENGTH: usize = 24;
/// Longer input is no code, however it is spaced.
const MAX_TYPED_BYTES: usize = 512;

/// A code as it is issued: with its prefix, check character and hyphens.
pub type Spelling = ArrayString<{ MAX_PREFIX + 2 * MAX_LENGTH + 1 }>;
/// The values of a code's characters, with the check character's.
type Digits = ArrayVec<u8, { MAX_LENGTH + 1 }>;

pub struct Code {
    length: usize,
    check_char: bool,
    alphabet: Alphabet,
    can_spell_words: bool,
    prefix: Spelling,
    group_size: usize,
    permutation: Permutation<0>,
}

impl Code {
    pub(super) fn new(spec: &Spec) -> Result<Self, Invalid> {
        let length = Invalid::unless_given("code_length", spec.code_length)?;
        let length = Invalid::unless_within("length", length, 4..=MAX_LENGTH)?;
        let alphabet = Alphabet::new(spec.alphabet.as_deref().unwrap_or(DEFAULT_ALPHABET))?;
        let shortest = (MIN_DOMAIN - 1).ilog(alphabet.radix().into()) as usize + 1;
        if length < shortest {
            return Err(Invalid::new("length and alphabet must allow at least a million codes")
                .hint(format!("Use length => {shortest} or more with this alphabet.")));
        }
        let prefix: Spelling = prefix_of(spec)?;
        // Such a tag could skip every one of its codes.
        if looks_like_exponent(format!("{prefix}0").as_bytes()) {
            return Err(Invalid::new("prefix would make codes look like numbers in exponent form")
                .hint("Begin the prefix with a letter."));
        }
        let group_size = spec.group_size.map(|size| Invalid::unless_within("group_size", size, 1..=MAX_LENGTH));
        Ok(Self {
            length,
            check_char: spec.check_char,
            can_spell_words: alphabet.has_letters(),
            prefix,
            group_size: group_size.transpose()?.unwrap_or(MAX_LENGTH + 1),
            permutation: Permutation::new(spec.key.as_deref(), alphabet.radix(), length as u8)?,
            alphabet,
        })
    }

    pub(super) fn ceiling(&self) -> Position {
        u64::from(self.alphabet.radix()).saturating_pow(self.length as u32).min(LAST_POSITION)
    }

    pub(super) const fn length(&self) -> usize {
        let characters = self.length + self.check_char as usize;
        self.prefix.len() + characters + (characters - 1) / self.group_size
    }

    /// The code at `position`, unless it must be skipped: it spells an offensive word, or a
    /// spreadsheet would turn it into a number. Reading ignores both, so older codes stay valid.
    #[inline]
    pub fn code(&self, ahead: &mut Lookahead, position: Position) -> Option<Spelling> {
        let characters =
            self.characters(self.digits(self.permutation.scramble_ahead(ahead, [], position.checked_sub(1)?)));
        if self.can_spell_words && offensive::is_in(&characters) {
            return None;
        }
        Some(self.spell(&characters)).filter(|code| !looks_like_exponent(code.as_bytes()))
    }

    /// Reads a code as people type and paste it. Returns it as it was issued, too.
    pub fn read(&self, typed: &str) -> Option<(Position, Spelling)> {
        if typed.len() > MAX_TYPED_BYTES {
            return None;
        }
        let digits = if typed.is_ascii() { self.typed_digits(typed) } else { self.typed_digits(&normalized(typed)) }?;
        let (body, check) = digits.split_at_checked(self.length)?;
        if !check.iter().copied().eq(self.check_char.then(|| check_digit(self.alphabet.radix(), body))) {
            return None;
        }
        let radix = u64::from(self.alphabet.radix());
        let halves = <[_; 2]>::from(body.split_at(self.length / 2))
            .map(|half| half.iter().fold(0, |number, &digit| number * radix + u64::from(digit)));
        // Long codes outnumber the positions, and the rest are never issued.
        let position = Position::try_from(self.permutation.unscramble_halves([], halves) + 1).ok()?;
        (position <= LAST_POSITION).then(|| (position, self.spell(&self.characters(digits))))
    }

    fn typed_digits(&self, typed: &str) -> Option<Digits> {
        let mut typed = typed.chars().filter(|&character| !is_spacing(character));
        for wanted in self.prefix.chars().filter(|&character| !is_spacing(character)) {
            typed.next().filter(|&character| stands_for(character, wanted))?;
        }
        let mut digits = Digits::new();
        for character in typed {
            digits.try_push(self.alphabet.digit(character)?).ok()?;
        }
        Some(digits)
    }

    #[inline]
    fn digits(&self, halves: Halves) -> Digits {
        let radix = u64::from(self.alphabet.radix());
        let mut digits = Digits::from([0; _]);
        digits.truncate(self.length);
        for (places, mut half) in <[_; 2]>::from(digits.split_at_mut(self.length / 2)).into_iter().zip(halves) {
            for place in places.iter_mut().rev() {
                // Division is slow, and the default alphabet can do with a shift.
                (half, *place) = if radix.is_power_of_two() {
                    (half >> radix.trailing_zeros(), (half & (radix - 1)) as u8)
                } else {
                    (half / radix, (half % radix) as u8)
                };
            }
        }
        if self.check_char {
            digits.push(check_digit(self.alphabet.radix(), &digits));
        }
        digits
    }

    #[inline]
    fn characters(&self, mut digits: Digits) -> Digits {
        digits.iter_mut().for_each(|digit| *digit = self.alphabet.character(*digit));
        digits
    }

    #[inline]
    fn spell(&self, characters: &[u8]) -> Spelling {
        let (mut code, mut room) = (self.prefix, self.group_size);
        for &character in characters {
            if room == 0 {
                code.push('-');
                room = self.group_size;
            }
            // The mask changes nothing, but shows the compiler that this is one byte of UTF-8.
            code.push((character & 0x7f).into());
            room -= 1;
        }
        code
    }
}

/// Whether `code` is like `222E96` or `222E-96`.
#[inline]
fn looks_like_exponent(code: &[u8]) -> bool {
    let are_digits = |run: &[u8]| !run.is_empty() && run.iter().all(u8::is_ascii_digit);
    // Most codes end in a letter.
    code.last().is_some_and(u8::is_ascii_digit)
        && code.iter().position(|byte| byte.eq_ignore_ascii_case(&b'E')).is_some_and(|at| {
            let exponent = &code[at + 1..];
            are_digits(&code[..at]) && are_digits(exponent.strip_prefix(b"-").unwrap_or(exponent))
        })
}
