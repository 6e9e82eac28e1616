//! Takes a number apart again.

use super::date::Date;
use super::{Part, Template};
use crate::engine::{Node, Position};
use crate::kinds::code::is_spacing;

/// Longer input is no template's number, however it is spaced.
const MAX_TYPED_BYTES: usize = 16 * 1024;

/// What a number says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reading {
    pub position: Position,
    pub node: Option<Node>,
    pub dc: Option<String>,
    pub args: Vec<String>,
    /// The number as it was issued.
    pub canonical: String,
}

impl Template {
    /// Reads a number as it was issued or, failing that, with its literal text in any case and
    /// with spaces and hyphens added or left out. Arguments and the data centre are taken as typed.
    pub fn read(&self, typed: &str) -> Option<Reading> {
        if typed.len() > MAX_TYPED_BYTES {
            return None;
        }
        self.scan(Scanner { rest: typed, forgiving: false })
            .or_else(|| self.scan(Scanner { rest: typed, forgiving: true }))
    }

    fn scan(&self, mut scanner: Scanner) -> Option<Reading> {
        let mut reading = Reading { canonical: String::with_capacity(scanner.rest.len()), ..Reading::default() };
        let canonical = &mut reading.canonical;
        let (mut date, mut shown) = (Date::FIRST, 0);
        for part in &self.parts {
            match part {
                Part::Literal(text) => scanner.literal(text, canonical)?,
                Part::Date(field) => field.set_in(&mut date, scanner.number(field.width(), canonical)? as u32),
                Part::Seq(_) => shown = scanner.number(self.digits, canonical)?,
                Part::Node(digits) => reading.node = Some(scanner.number(*digits, canonical)? as Node),
                Part::Dc(width) => reading.dc = Some(scanner.text(*width, canonical)?),
                Part::Arg(width) => reading.args.push(scanner.text(*width, canonical)?),
            }
        }
        let period = match self.calendar {
            Some(calendar) => calendar.period_at(date.time()?).ok()?,
            None => 0,
        };
        let serial = self.permutation.as_ref().map_or(shown, |shuffle| shuffle.unscramble(period.to_be_bytes(), shown));
        reading.position = period * self.size + serial;
        (serial > 0 && scanner.next().is_none()).then_some(reading)
    }
}

/// Each method copies what it accepts to `canonical`.
struct Scanner<'a> {
    rest: &'a str,
    forgiving: bool,
}

impl Scanner<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.find(|&character| !(self.forgiving && is_spacing(character)));
        self.rest = characters.as_str();
        next
    }

    fn literal(&mut self, text: &str, canonical: &mut String) -> Option<()> {
        if self.forgiving {
            for wanted in text.chars().filter(|&character| !is_spacing(character)) {
                self.next().filter(|typed| typed.to_lowercase().eq(wanted.to_lowercase()))?;
            }
        } else {
            self.rest = self.rest.strip_prefix(text)?;
        }
        canonical.push_str(text);
        Some(())
    }

    fn number(&mut self, digits: usize, canonical: &mut String) -> Option<u64> {
        if let Some((run, rest)) = self.rest.split_at_checked(digits)
            && run.bytes().all(|byte| byte.is_ascii_digit())
        {
            self.rest = rest;
            canonical.push_str(run);
            return Some(run.bytes().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')));
        }
        (0..digits).try_fold(0, |number, _| {
            let digit = self.next()?;
            canonical.push(digit);
            Some(number * 10 + u64::from(digit.to_digit(10)?))
        })
    }

    fn text(&mut self, width: usize, canonical: &mut String) -> Option<String> {
        let text = (0..width).map(|_| self.next()).collect::<Option<String>>()?;
        canonical.push_str(&text);
        Some(text)
    }
}
