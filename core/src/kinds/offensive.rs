//! English words that should not turn up in a code on a customer's receipt.
//!
//! Decoding ignores this list, so it can grow without voiding codes that are already out.

/// Only words that the alphabet can spell, which rules out most: it has no I and no O.
const WORDS: [&str; 44] = [
    "ANAL", "ANUS", "ARSE", "ASS", "BASTRD", "BTCH", "BUTT", "CLT", "CNT", "CRAP", "CUM", "CUNT", "DAMN", "DCK",
    "DYKE", "FAG", "FART", "FCK", "FCUK", "FUCK", "FUK", "FUX", "JAP", "JEW", "JZZ", "KKK", "KYS", "NAZ", "NGGA",
    "NGGR", "NGR", "PNS", "PRCK", "PUSSY", "RAPE", "RETARD", "SEX", "SHAG", "SHT", "SLUT", "SUCK", "TURD", "TWAT",
    "WANK",
];

/// Each word as a number, first letter lowest, with the mask that covers it.
const PACKED: [(u64, u64); WORDS.len()] = {
    let mut packed = [(0, 0); WORDS.len()];
    let mut word = 0;
    while word < WORDS.len() {
        let mut letters = WORDS[word].as_bytes();
        while let [rest @ .., last] = letters {
            packed[word] = (packed[word].0 << 8 | *last as u64, packed[word].1 << 8 | 0xff);
            letters = rest;
        }
        word += 1;
    }
    packed
};

/// For each byte, the words that start with it, as a set of indexes.
const STARTING_WITH: [u64; 256] = {
    let mut sets = [0; 256];
    let mut word = 0;
    while word < WORDS.len() {
        sets[WORDS[word].as_bytes()[0] as usize] |= 1 << word;
        word += 1;
    }
    sets
};

/// The letter that a reader sees in a character.
const fn as_read(character: u8) -> u8 {
    match character {
        b'3' => b'E',
        b'4' => b'A',
        b'5' => b'S',
        b'6' | b'9' => b'G',
        b'7' => b'T',
        b'8' => b'B',
        b'V' => b'U',
        other => other,
    }
}

/// Whether `code` contains one of the words.
pub(super) fn is_in(code: &str) -> bool {
    let mut tail = 0;
    code.bytes().rev().map(as_read).any(|letter| {
        tail = tail << 8 | u64::from(letter);
        let mut candidates = STARTING_WITH[usize::from(letter)];
        while candidates != 0 {
            let (word, mask) = PACKED[candidates.trailing_zeros() as usize];
            if tail & mask == word {
                return true;
            }
            candidates &= candidates - 1;
        }
        false
    })
}
