//! The one way in which this crate refuses input.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// Why an argument or a layout was refused, in words for the person who typed it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Invalid {
    /// A short lower-case fact.
    pub reason: String,
    /// A full sentence that says what to type instead.
    pub hint: Option<String>,
}

impl Invalid {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), hint: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Narrows the parameter `name` to `range`, and to the type of that range.
    pub fn unless_within<T>(name: &str, value: impl Into<i64>, range: RangeInclusive<T>) -> Result<T, Self>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let value = value.into();
        T::try_from(value).ok().filter(|narrow| range.contains(narrow)).ok_or_else(|| {
            Self::new(format!("{name} must be between {} and {}, not {value}", range.start(), range.end()))
        })
    }

    /// Demands a parameter that may be null for other kinds of tag.
    pub fn unless_given<T>(name: &str, value: Option<T>) -> Result<T, Self> {
        value.ok_or_else(|| Self::new(format!("{name} must not be null")))
    }
}
