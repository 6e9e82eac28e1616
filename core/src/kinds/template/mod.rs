//! Business numbers such as `ORD{dc:2}{yyMMddHHmmss}{seq:6}`.
//!
//! A template is parsed to a `Pattern`, which renders and reads numbers. A [`Template`] counts them
//! on the segment engine, and a [`Series`] for each key and period.

mod calendar;
mod change;
mod check;
mod date;
mod draft;
mod format;
mod overlap;
mod parse;
mod pattern;
mod read;
mod series;
mod split;

pub use draft::Draft;
pub use format::Template;
pub use series::Series;

use self::pattern::Pattern;
use super::Spec;
use crate::Invalid;

/// The tag's template, and then its earlier ones from the latest back.
fn patterns_of(spec: &Spec) -> Result<Vec<Pattern>, Invalid> {
    if spec.past_templates.len() > change::MAX_PAST_TEMPLATES {
        return Err(Invalid::new(format!("a tag can have at most {} earlier templates", change::MAX_PAST_TEMPLATES))
            .hint("Keep this template, or go back to an earlier one."));
    }
    let texts = [Invalid::unless_given("template", spec.template.as_ref())?]
        .into_iter()
        .chain(spec.past_templates.iter().rev());
    let patterns = texts.map(|text| parse::parse(text, spec.year_starts)).collect::<Result<Vec<_>, _>>()?;
    if patterns[0].date.is_some() {
        Invalid::unless_given("time_zone", spec.time_zone.as_ref())?;
    }
    Ok(patterns)
}
