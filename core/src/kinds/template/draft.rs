//! Renders numbers. Within a period, only the serial's digits are written anew.

use std::ops::Range;

use super::date::Date;
use super::{Part, Template};
use crate::Invalid;
use crate::engine::{Node, Position};

/// A number in the making, which one caller keeps from call to call.
#[derive(Debug, Default)]
pub struct Draft {
    text: Vec<u8>,
    /// Where each part of the template stands in the text.
    places: Vec<Range<usize>>,
    serial: Range<usize>,
    /// The period and node that the text shows.
    showing: Option<(u64, Node)>,
}

impl Template {
    /// Starts a draft. `dc` must have the width of `{dc:N}`.
    pub fn draft(&self, dc: &str, args: &[impl AsRef<str>]) -> Result<Draft, Invalid> {
        self.redraft(Draft::default(), dc, args)
    }

    /// The same, in the memory of an `old` draft.
    pub fn redraft(&self, old: Draft, dc: &str, args: &[impl AsRef<str>]) -> Result<Draft, Invalid> {
        let wanted = self.parts.iter().filter(|part| matches!(part, Part::Arg(_))).count();
        if args.len() != wanted {
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Invalid::new(format!("the template takes {wanted} argument{plural}, not {}", args.len())));
        }
        let mut args = args.iter().map(AsRef::as_ref).zip(1..);
        let mut draft = Draft { showing: None, ..old };
        draft.text.clear();
        draft.places.clear();
        for part in &self.parts {
            let start = draft.text.len();
            match part {
                Part::Literal(text) => draft.text.extend(text.as_bytes()),
                Part::Dc(_) => draft.text.extend(dc.as_bytes()),
                Part::Date(field) => draft.text.resize(start + field.width(), b'0'),
                Part::Node(digits) => draft.text.resize(start + digits, b'0'),
                Part::Seq(digits) => {
                    draft.text.resize(start + digits, b'0');
                    draft.serial = start..start + digits;
                }
                Part::Arg(width) => {
                    let (arg, number) = args.next().unwrap_or_default();
                    if arg.chars().take(width + 1).count() != *width {
                        return Err(Invalid::new(format!("argument {number} must have exactly {width} characters")));
                    }
                    draft.text.extend(arg.as_bytes());
                }
            }
            draft.places.push(start..draft.text.len());
        }
        Ok(draft)
    }

    /// The number at `position`, in UTF-8. `draft` must be this template's.
    #[inline]
    pub fn render<'d>(&self, draft: &'d mut Draft, position: Position, node: Node) -> &'d [u8] {
        let period = self.period(position);
        if draft.showing.replace((period, node)) != Some((period, node)) {
            let date = self.time_of(position).map_or(Date::FIRST, Date::at);
            for (part, place) in self.parts.iter().zip(draft.places.iter().cloned()) {
                match part {
                    Part::Date(field) => write_digits(&mut draft.text[place], field.shown_in(date).into()),
                    Part::Node(_) => write_digits(&mut draft.text[place], node.into()),
                    _ => {}
                }
            }
        }
        write_digits(&mut draft.text[draft.serial.clone()], self.shown(period, self.serial(position)));
        &draft.text
    }
}

#[inline]
fn write_digits(place: &mut [u8], mut number: u64) {
    for digit in place.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
}
