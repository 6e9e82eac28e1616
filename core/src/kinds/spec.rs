//! A tag's layout as it is stored: one field for each column.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Invalid;
use crate::time::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Plain,
    Snowflake,
    Opaque,
    Format,
    Code,
}

impl Kind {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Snowflake => "snowflake",
            Self::Opaque => "opaque",
            Self::Format => "format",
            Self::Code => "code",
        }
    }

    /// Whether its values are text rather than numbers.
    pub const fn is_text(self) -> bool {
        matches!(self, Self::Format | Self::Code)
    }
}

impl FromStr for Kind {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        [Self::Plain, Self::Snowflake, Self::Opaque, Self::Format, Self::Code]
            .into_iter()
            .find(|kind| kind.name() == name)
            .ok_or_else(|| Invalid::new("kind must be plain, snowflake, opaque, format or code"))
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    pub kind: Kind,
    pub start: i64,
    pub increment: i64,
    pub max_value: Option<i64>,
    pub epoch: Option<Timestamp>,
    pub bits: Option<i32>,
    pub node_bits: Option<i32>,
    pub sequence_bits: Option<i32>,
    pub template: Option<String>,
    pub time_zone: Option<String>,
    pub scramble: bool,
    pub code_length: Option<i32>,
    pub check_char: bool,
    pub key: Option<Vec<u8>>,
}

impl Spec {
    /// A spec with every other column at its default.
    pub const fn of(kind: Kind) -> Self {
        Self {
            kind,
            start: 1,
            increment: 1,
            max_value: None,
            epoch: None,
            bits: None,
            node_bits: None,
            sequence_bits: None,
            template: None,
            time_zone: None,
            scramble: false,
            code_length: None,
            check_char: false,
            key: None,
        }
    }

    pub const fn needs_key(&self) -> bool {
        self.scramble || matches!(self.kind, Kind::Opaque | Kind::Code)
    }

    /// The first column in which `other` differs, and so would render some position differently.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        self.differences(other).next()
    }

    /// The first column that keeps an existing tag from standing in for `wanted`. Its key and
    /// where it started do not, so long as it counts through the same values.
    pub fn conflict(&self, wanted: &Self) -> Option<&'static str> {
        let in_step = (self.start - wanted.start) % self.increment == 0;
        self.differences(wanted).find(|&column| column != "key" && !(column == "start" && in_step))
    }

    fn differences(&self, other: &Self) -> impl Iterator<Item = &'static str> + use<> {
        [
            ("kind", self.kind != other.kind),
            ("increment", self.increment != other.increment),
            ("start", self.start != other.start),
            ("epoch", self.epoch != other.epoch),
            ("bits", self.bits != other.bits),
            ("node_bits", self.node_bits != other.node_bits),
            ("sequence_bits", self.sequence_bits != other.sequence_bits),
            ("template", self.template != other.template),
            ("time_zone", self.time_zone != other.time_zone),
            ("scramble", self.scramble != other.scramble),
            ("code_length", self.code_length != other.code_length),
            ("check_char", self.check_char != other.check_char),
            ("key", self.key != other.key),
        ]
        .into_iter()
        .filter_map(|(column, differs)| differs.then_some(column))
    }

    /// Refuses a column that is set though this kind would ignore it.
    pub(super) fn refuse_strays(&self) -> Result<(), Invalid> {
        let used: &[&str] = match self.kind {
            Kind::Plain => &["start", "increment", "max_value"],
            Kind::Snowflake => &["epoch", "bits", "node_bits", "sequence_bits"],
            Kind::Opaque => &["bits", "key"],
            Kind::Format if self.scramble => &["start", "template", "time_zone", "scramble", "key"],
            Kind::Format => &["start", "template", "time_zone"],
            Kind::Code => &["code_length", "check_char", "key"],
        };
        let mut set = self.differences(&Self::of(self.kind)).chain(self.max_value.map(|_| "max_value"));
        match set.find(|column| !used.contains(column)) {
            Some(stray) => Err(Invalid::new(format!("{stray} does not apply to this {} tag", self.kind.name()))),
            None => Ok(()),
        }
    }
}
