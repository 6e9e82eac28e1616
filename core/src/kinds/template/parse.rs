//! Turns a template's text into parts, or says where it is wrong and why.

use std::mem::discriminant;

use super::Part;
use super::date::{Calendar, FIELDS, Field, Unit};
use crate::Invalid;

const MAX_CHARACTERS: usize = 256;

/// A field written `{name:N}`: its name, its greatest width and its part.
type Sized = (&'static str, usize, fn(usize) -> Part);
const SIZED: [Sized; 4] =
    [("seq", 18, Part::Seq), ("dc", 32, Part::Dc), ("node", 6, Part::Node), ("arg", 64, Part::Arg)];

/// Spellings from `to_char` and other languages, each before its own prefixes, and ours for them.
const HABITS: [(&str, &str); 17] = [
    ("YYYY", "yyyy"),
    ("IYYY", "yyyy"),
    ("YY", "yy"),
    ("MONTH", "MM"),
    ("Month", "MM"),
    ("MON", "MM"),
    ("Mon", "MM"),
    ("DD", "dd"),
    ("HH24", "HH"),
    ("HH12", "HH"),
    ("hh24", "HH"),
    ("hh12", "HH"),
    ("hh", "HH"),
    ("MI", "mm"),
    ("mi", "mm"),
    ("SS", "ss"),
    ("nn", "mm"),
];

const FIELDS_HINT: &str =
    "The fields are {seq:N}, {dc:N}, {node:N}, {arg:N} and a date made of yyyy, yy, MM, dd, HH, mm and ss.";

pub(super) struct Parsed {
    pub parts: Vec<Part>,
    pub digits: usize,
    pub calendar: Option<Calendar>,
}

pub(super) fn parse(template: &str) -> Result<Parsed, Invalid> {
    if template.chars().nth(MAX_CHARACTERS).is_some() {
        return Err(Invalid::new(format!("the template is longer than {MAX_CHARACTERS} characters")));
    }
    let mut parser = Parser { template, parts: Vec::new(), calendar: None };
    let mut at = 0;
    while let Some(brace) = template[at..].find(['{', '}']).map(|offset| at + offset) {
        parser.literal(&template[at..brace]);
        let end = template[brace + 1..].find(['{', '}']).map(|offset| brace + 1 + offset);
        let Some(end) = end.filter(|&end| template[brace..].starts_with('{') && template[end..].starts_with('}'))
        else {
            return Err(parser.error(brace, "this brace has no partner").hint(FIELDS_HINT));
        };
        parser.field(brace, &template[brace + 1..end])?;
        at = end + 1;
    }
    parser.literal(&template[at..]);

    let digits = parser.parts.iter().find_map(|part| if let Part::Seq(digits) = part { Some(*digits) } else { None });
    let digits = digits.ok_or_else(|| {
        Invalid::new("the template has no {seq:N}, so its numbers would repeat").hint("Add a field such as {seq:6}.")
    })?;
    Ok(Parsed { parts: parser.parts, digits, calendar: parser.calendar })
}

struct Parser<'a> {
    template: &'a str,
    parts: Vec<Part>,
    calendar: Option<Calendar>,
}

impl Parser<'_> {
    /// An error at the byte `at`, which users see as a count of characters from 1.
    fn error(&self, at: usize, reason: &str) -> Invalid {
        Invalid::new(format!("at position {} of the template, {reason}", self.template[..at].chars().count() + 1))
    }

    fn literal(&mut self, text: &str) {
        match self.parts.last_mut() {
            Some(Part::Literal(before)) => before.push_str(text),
            _ if text.is_empty() => {}
            _ => self.parts.push(Part::Literal(text.to_owned())),
        }
    }

    /// Takes in `{body}`, whose brace is at the byte `at`.
    fn field(&mut self, at: usize, body: &str) -> Result<(), Invalid> {
        let (name, width) = body.split_once(':').unwrap_or((body, ""));
        let Some((known, widest, part)) = SIZED.into_iter().find(|(known, ..)| name.trim().eq_ignore_ascii_case(known))
        else {
            return self.date(at, body);
        };
        let Some(width) = width.trim().parse().ok().filter(|width| (1..=widest).contains(width)) else {
            let reason = format!("{{{known}:N}} needs a width between 1 and {widest}");
            return Err(self.error(at, &reason).hint(format!("Write it like {{{known}:6}}.")));
        };
        let part = part(width);
        if !matches!(part, Part::Arg(_)) && self.parts.iter().any(|seen| discriminant(seen) == discriminant(&part)) {
            return Err(self.error(at, &format!("{{{known}:N}} appears a second time")));
        }
        self.parts.push(part);
        Ok(())
    }

    fn date(&mut self, at: usize, body: &str) -> Result<(), Invalid> {
        let mut fields: Vec<Field> = Vec::new();
        let mut rest = body;
        while let Some(next) = rest.chars().next() {
            let here = at + 1 + body.len() - rest.len();
            if let Some((habit, ours)) = HABITS.into_iter().find(|(habit, _)| rest.starts_with(habit)) {
                let twelve_hours = habit == "hh" || habit.ends_with("12");
                let fault = if twelve_hours { "would repeat every 12 hours" } else { "is not a date field" };
                let hint = format!("Write {ours} for {habit}: {{{}}}.", respelled(body));
                return Err(self.error(here, &format!("\"{habit}\" {fault}")).hint(hint));
            }
            let taken = if let Some(field) = FIELDS.into_iter().find(|field| rest.starts_with(field.spelling)) {
                if fields.iter().any(|seen| seen.unit == field.unit) {
                    let reason = format!("\"{}\" repeats a unit of the date", field.spelling);
                    return Err(self.error(here, &reason).hint("MM is the month, and mm is the minute."));
                }
                fields.push(field);
                self.parts.push(Part::Date(field));
                field.width()
            } else if next.is_ascii_alphanumeric() && next != 'T' {
                return Err(self.error(here, &format!("\"{rest}\" is not a field")).hint(FIELDS_HINT));
            } else {
                self.literal(&rest[..next.len_utf8()]);
                next.len_utf8()
            };
            rest = &rest[taken..];
        }

        if self.calendar.is_some() {
            let hint = "Put the whole date in one pair of braces, like {yyyy-MM-dd}.";
            return Err(self.error(at, "a second date begins").hint(hint));
        }
        self.calendar = Some(self.calendar_of(at, &fields)?);
        Ok(())
    }

    /// A date tells periods apart only if it has every unit above its finest.
    fn calendar_of(&self, at: usize, fields: &[Field]) -> Result<Calendar, Invalid> {
        let finest = fields.iter().map(|field| field.unit).max();
        let finest = finest.ok_or_else(|| self.error(at, "these braces hold no field").hint(FIELDS_HINT))?;
        let has = |unit| fields.iter().any(|field| field.unit == unit);
        let needed = FIELDS.into_iter().filter(|field| field.unit <= finest && !field.is_short_year());
        let missing: Vec<_> = needed.clone().filter(|field| !has(field.unit)).map(|field| field.spelling).collect();
        if missing.is_empty() {
            return Ok(Calendar::new(finest, fields.iter().any(|field| field.is_short_year())));
        }
        let hint = if has(Unit::Minute) && !has(Unit::Month) {
            "MM is the month, and mm is the minute: write a day like {yyyyMMdd}.".to_owned()
        } else {
            format!("Write the whole date, like {{{}}}.", needed.map(|field| field.spelling).collect::<String>())
        };
        Err(self.error(at, &format!("the date would repeat, because it has no {}", missing.join(" or "))).hint(hint))
    }
}

/// `date`, with our spelling for each habit.
fn respelled(date: &str) -> String {
    HABITS.into_iter().fold(date.to_owned(), |date, (habit, ours)| date.replace(habit, ours))
}
