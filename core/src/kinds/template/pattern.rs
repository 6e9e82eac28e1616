//! A parsed template, and why no two of its numbers read alike.
//!
//! A reader takes parts off both ends of a number, and one field of varying width, the *middle*, gets
//! what is left. Every other such field needs a [`Fence`] on the side that faces the middle. So a
//! number comes apart in one way only.

use std::ops::RangeInclusive;

use super::check::Check;
use super::date::{Date, Field};
use crate::Invalid;
use crate::kinds::typed::{is_invisible, is_spacing};

pub(super) const MAX_SERIAL_DIGITS: usize = 18;
pub(super) const MAX_ARG_CHARACTERS: usize = 64;
pub(super) const MAX_KEY_CHARACTERS: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Part {
    Literal(String),
    Date(Field),
    Seq { digits: usize, grows: bool },
    Dc(usize),
    Node(usize),
    Arg(Option<usize>),
    Key,
    Check(Check),
}

impl Part {
    /// In characters.
    #[inline]
    pub(super) fn widths(&self) -> RangeInclusive<usize> {
        let width = match *self {
            Self::Seq { digits, grows: true } => return digits..=MAX_SERIAL_DIGITS,
            Self::Arg(None) => return 1..=MAX_ARG_CHARACTERS,
            Self::Key => return 0..=MAX_KEY_CHARACTERS,
            Self::Literal(ref text) => text.chars().count(),
            Self::Date(field) => field.width,
            Self::Check(check) => check.width(),
            Self::Seq { digits: width, .. } | Self::Dc(width) | Self::Node(width) | Self::Arg(Some(width)) => width,
        };
        width..=width
    }

    pub(super) const fn varies(&self) -> bool {
        matches!(self, Self::Seq { grows: true, .. } | Self::Arg(None) | Self::Key)
    }

    /// Whether it holds a caller's text rather than digits or the template's own.
    pub(super) const fn is_text(&self) -> bool {
        matches!(self, Self::Dc(_) | Self::Arg(_) | Self::Key)
    }
}

/// A character of the template's own text that shows where a field of varying width ends. It is no
/// digit, and neither that field nor any other on the way to it may hold it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Fence {
    pub mark: char,
    /// How many characters lie between the field and the mark, and how many of those are not spacing.
    pub gap: usize,
    pub unspaced_gap: usize,
}

pub(super) struct Pattern {
    pub parts: Vec<Part>,
    /// For each part, the fence whose mark it may not hold.
    pub fences: Vec<Option<Fence>>,
    /// For each part, its width if it is a fixed run of digits, which a reader takes as bytes.
    pub runs: Vec<Option<usize>>,
    /// The index of the middle, or the number of parts if all have one width.
    pub middle: usize,
    pub date: Option<Date>,
    /// The least width of the serial, and whether it may be wider.
    pub digits: usize,
    pub grows: bool,
}

impl Pattern {
    pub(super) fn new(parts: Vec<Part>, date: Option<Date>) -> Result<Self, Invalid> {
        let Some(&Part::Seq { digits, grows }) = parts.iter().find(|part| matches!(part, Part::Seq { .. })) else {
            return Err(Invalid::new("the template has no {seq:N}, so its numbers would repeat")
                .hint("Add a field such as {seq:6}."));
        };
        // The middle may hold any character. A key needs that most, since a UUID has hyphens.
        let varying = (0..parts.len()).filter(|&at| parts[at].varies());
        let middle = varying.clone().max_by_key(|&at| *parts[at].widths().end()).unwrap_or(parts.len());
        let mut fences = vec![None; parts.len()];
        for at in varying.filter(|&at| at != middle) {
            let inwards: Vec<_> =
                if at < middle { (at + 1..middle).collect() } else { (middle + 1..at).rev().collect() };
            let between = inwards.iter().map(|&at| &parts[at]).take_while(|part| !part.varies());
            let (passed, fence) = find_fence(between, at > middle).ok_or_else(|| {
                Invalid::new("two fields of varying width run together, so different numbers could read alike")
                    .hint("Put a character such as - or / between them, or give one a width, like {seq:6}.")
            })?;
            inwards[..passed].iter().chain([&at]).for_each(|&at| fences[at] = Some(fence));
        }
        let is_run = |part: &Part| !(part.is_text() || part.varies() || matches!(part, Part::Literal(_)));
        let runs = parts.iter().map(|part| is_run(part).then(|| *part.widths().end())).collect();
        Ok(Self { parts, fences, runs, middle, date, digits, grows })
    }

    pub(super) fn has(&self, test: impl Fn(&Part) -> bool) -> bool {
        self.parts.iter().any(test)
    }

    pub(super) fn arguments(&self) -> usize {
        self.parts.iter().filter(|part| matches!(part, Part::Arg(_))).count()
    }

    pub(super) fn node_digits(&self) -> Option<usize> {
        self.parts.iter().find_map(|part| if let Part::Node(digits) = part { Some(*digits) } else { None })
    }

    pub(super) fn dc_width(&self) -> Option<usize> {
        self.parts.iter().find_map(|part| if let Part::Dc(width) = part { Some(*width) } else { None })
    }

    /// How many characters every number has at least.
    pub(super) fn shortest(&self) -> usize {
        self.parts.iter().map(|part| *part.widths().start()).sum()
    }

    /// Why `text` cannot stand in the part at `at`, if it cannot.
    #[inline]
    pub(super) fn fault(&self, at: usize, text: &str) -> Option<Fault> {
        let (part, widths) = (&self.parts[at], self.parts[at].widths());
        if !widths.contains(&text.chars().take(widths.end() + 1).count()) {
            return Some(Fault::Width(widths));
        }
        if let Some(fence) = self.fences[at].filter(|fence| text.contains(fence.mark)) {
            return Some(Fault::Mark(fence.mark));
        }
        // A field of any width would swallow what a paste adds. Some scripts spell with the joiners.
        let is_stray = |character| is_invisible(character) && !matches!(character, '\u{200c}' | '\u{200d}');
        let is_padded = at == 0 && text.starts_with(char::is_whitespace)
            || at + 1 == self.parts.len() && text.ends_with(char::is_whitespace);
        match part.varies() {
            true if is_padded => Some(Fault::Padded),
            true if text.contains(is_stray) => Some(Fault::Invisible),
            _ => None,
        }
    }
}

pub(super) enum Fault {
    Width(RangeInclusive<usize>),
    Mark(char),
    Invisible,
    /// White space at either end of the number.
    Padded,
}

impl Fault {
    #[cold]
    pub(super) fn of(self, name: &str) -> Invalid {
        match self {
            Self::Width(widths) => Invalid::new(match widths.into_inner() {
                (least, most) if least == most => format!("{name} must have exactly {most} characters"),
                (least, most) => format!("{name} must have {least} to {most} characters"),
            }),
            Self::Mark(mark) => Invalid::new(format!("{name} holds \"{mark}\", so different numbers could read alike"))
                .hint(format!("Leave \"{mark}\" out of it, or part the template's fields with another character.")),
            Self::Padded => {
                Invalid::new(format!("{name} puts a space at one end of the number, where it would be lost"))
                    .hint("Remove it, for instance with trim().")
            }
            Self::Invisible => {
                Invalid::new(format!("{name} holds an invisible character, so different numbers would look alike"))
                    .hint("Remove zero-width spaces, soft hyphens and direction marks from it.")
            }
        }
    }
}

/// The nearest punctuation in the parts `between` two fields or, failing that, the nearest letter.
/// Also says how many parts come before the one that has it.
fn find_fence<'a>(between: impl Iterator<Item = &'a Part>, backwards: bool) -> Option<(usize, Fence)> {
    let mut characters = Vec::new();
    for (passed, part) in between.enumerate() {
        match part {
            Part::Literal(text) if backwards => characters.extend(text.chars().rev().map(|mark| (passed, mark))),
            Part::Literal(text) => characters.extend(text.chars().map(|mark| (passed, mark))),
            // A field is never a mark, and nor is a digit.
            _ => characters.extend(std::iter::repeat_n((passed, '0'), *part.widths().end())),
        }
    }
    let nearest = |test: fn(char) -> bool| characters.iter().position(|&(_, mark)| test(mark));
    let gap = nearest(|mark| !mark.is_alphanumeric()).or_else(|| nearest(|mark| !mark.is_ascii_digit()))?;
    let unspaced_gap = characters[..gap].iter().filter(|&&(_, character)| !is_spacing(character)).count();
    let (passed, mark) = characters[gap];
    Some((passed, Fence { mark, gap, unspaced_gap }))
}
