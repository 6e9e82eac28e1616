//! Takes a number apart again.

use std::borrow::Cow;

use super::date::Date;
use super::{Part, Template};
use crate::engine::{Node, Position};
use crate::kinds::code::is_spacing;

/// Longer input is no template's number, however it is spaced.
const MAX_TYPED_BYTES: usize = 16 * 1024;

/// What a number says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading<'a> {
    pub position: Position,
    pub node: Option<Node>,
    pub dc: Option<String>,
    pub args: Vec<String>,
    /// The number as it was issued.
    pub canonical: Cow<'a, str>,
}

impl Template {
    /// Reads a number as it was issued or, failing that, with its literal text in any case and
    /// with spaces and hyphens added or left out. Arguments and the data centre are taken as typed.
    #[inline]
    pub fn read<'a>(&self, typed: &'a str) -> Option<Reading<'a>> {
        if typed.len() > MAX_TYPED_BYTES {
            return None;
        }
        let tidied = |spaced_fields| self.read_exactly(self.tidy(typed, spaced_fields)?.into());
        self.read_exactly(typed.into()).or_else(|| tidied(false)).or_else(|| tidied(true))
    }

    fn read_exactly<'a>(&self, canonical: Cow<'a, str>) -> Option<Reading<'a>> {
        let mut rest = Rest(&canonical);
        let (mut date, mut shown, mut node, mut dc, mut args) = (Date::FIRST, 0, None, None, Vec::new());
        for part in &self.parts {
            match part {
                Part::Literal(text) => rest.0 = rest.0.strip_prefix(text.as_str())?,
                Part::Date(field) => field.set_in(&mut date, rest.number(field.width())? as u32),
                Part::Seq(digits) => shown = rest.number(*digits)?,
                Part::Node(digits) => node = Some(rest.number(*digits)? as Node),
                Part::Dc(width) => dc = Some(rest.text(*width)?),
                Part::Arg(width) => args.push(rest.text(*width)?),
            }
        }
        let period = match self.calendar {
            Some(calendar) => calendar.period_at(date.time()?).ok()?,
            None => 0,
        };
        let serial = self.permutation.as_ref().map_or(shown, |shuffle| shuffle.unscramble(period.to_be_bytes(), shown));
        (serial > 0 && rest.0.is_empty()).then(|| Reading {
            position: period * self.size + serial,
            node,
            dc,
            args,
            canonical,
        })
    }

    /// Drops the typist's spacing, and puts the template's own literal text back. With
    /// `spaced_fields`, spacing after the start of an argument or the data centre is part of it.
    fn tidy(&self, typed: &str, spaced_fields: bool) -> Option<String> {
        let is_plain = |character: &char| !is_spacing(*character);
        let (mut typed, mut tidy) = (typed.chars(), String::new());
        for part in &self.parts {
            if let Part::Literal(text) = part {
                for wanted in text.chars().filter(is_plain) {
                    typed.find(is_plain).filter(|typed| typed.to_lowercase().eq(wanted.to_lowercase()))?;
                }
                tidy.push_str(text);
            } else {
                let keeps_spacing = spaced_fields && matches!(part, Part::Arg(_) | Part::Dc(_));
                for place in 0..part.width() {
                    tidy.push(typed.find(|character| is_plain(character) || keeps_spacing && place > 0)?);
                }
            }
        }
        typed.find(is_plain).is_none().then_some(tidy)
    }
}

/// The part of a number that is still to be read.
struct Rest<'a>(&'a str);

impl Rest<'_> {
    #[inline(always)]
    fn number(&mut self, digits: usize) -> Option<u64> {
        let run;
        (run, self.0) = self.0.split_at_checked(digits)?;
        run.bytes().try_fold(0, |number, digit| Some(number * 10 + u64::from(char::from(digit).to_digit(10)?)))
    }

    fn text(&mut self, width: usize) -> Option<String> {
        let mut characters = self.0.chars();
        let text = (0..width).map(|_| characters.next()).collect();
        self.0 = characters.as_str();
        text
    }
}
