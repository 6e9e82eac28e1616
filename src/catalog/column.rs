//! How each type of a row's field is stored in a column.

use leaf_core::Invalid;
use leaf_core::engine::{Leap, LeaseAnswer, Node, Segment, Stock};
use leaf_core::kinds::Kind;
use leaf_core::time::Timestamp;
use pgrx::{FromDatum, IntoDatum};

use crate::pg::role::Role;
use crate::pg::sequence_name::SequenceName;
use crate::pg::value::{At, Text, Texts};

pub trait Column: Sized + PartialEq {
    type Sql: FromDatum + IntoDatum;

    fn load(name: &str, stored: Option<Self::Sql>) -> Result<Self, Invalid>;
    fn store(&self) -> Option<Self::Sql>;
}

/// Types that must not be null, with their conversions from SQL and to it.
macro_rules! required {
    ($($field:ty as $sql:ty: $load:expr, $store:expr;)*) => {$(
        impl Column for $field {
            type Sql = $sql;

            fn load(name: &str, stored: Option<$sql>) -> Result<Self, Invalid> {
                Invalid::unless_given(name, stored).and_then($load)
            }

            fn store(&self) -> Option<$sql> {
                Some(self).map($store)
            }
        }
    )*};
}

required! {
    bool as bool: Ok, Clone::clone;
    i32 as i32: Ok, Clone::clone;
    i64 as i64: Ok, Clone::clone;
    f64 as f64: Ok, Clone::clone;
    Role as Role: Ok, Clone::clone;
    SequenceName as SequenceName: Ok, Clone::clone;
    Vec<u8> as Vec<u8>: Ok, Clone::clone;
    Node as i32: |node| Ok(node.cast_unsigned()), |node| node.cast_signed();
    String as Text: |Text(text)| Ok(text), |text| Text(text.clone());
    Timestamp as At: |At(time)| Ok(time), |&time| At(time);
    Kind as Text: |Text(name)| name.parse(), |kind| Text(kind.name().to_owned());
}

impl<T: Column> Column for Option<T> {
    type Sql = T::Sql;

    fn load(name: &str, stored: Option<T::Sql>) -> Result<Self, Invalid> {
        stored.map(|stored| T::load(name, Some(stored))).transpose()
    }

    fn store(&self) -> Option<T::Sql> {
        self.as_ref()?.store()
    }
}

/// Lists that are stored as a `bigint[]`, a fixed count of numbers to an item, and as null when empty.
macro_rules! listed {
    ($($item:ty: $load:expr, $store:expr;)*) => {$(
        impl Column for Vec<$item> {
            type Sql = Vec<Option<i64>>;

            fn load(_: &str, stored: Option<Self::Sql>) -> Result<Self, Invalid> {
                let numbers: Vec<i64> = stored.into_iter().flatten().flatten().collect();
                Ok(numbers.as_chunks().0.iter().copied().filter_map($load).collect())
            }

            fn store(&self) -> Option<Self::Sql> {
                (!self.is_empty()).then(|| self.iter().flat_map($store).map(Some).collect())
            }
        }
    )*};
}

listed! {
    Node: |[node]: [i64; 1]| node.try_into().ok(), |&node| [i64::from(node)];
    Segment: segment, |segment| ends(Some(*segment));
    Leap:
        |[after, through, since]: [i64; 3]| Some(Leap { over: segment([after, through])?, since: Timestamp(since) }),
        |leap| [leap.over.after.cast_signed(), leap.over.through.cast_signed(), leap.since.0];
    LeaseAnswer:
        |[token, node, after, through]: [i64; 4]| {
            Some(LeaseAnswer { token, node: node.try_into().ok(), block: segment([after, through]) })
        },
        |answer| {
            let [after, through] = ends(answer.block);
            [answer.token, answer.node.map_or(-1, i64::from), after, through]
        };
}

fn segment([after, through]: [i64; 2]) -> Option<Segment> {
    (0 <= after && after < through)
        .then_some(Segment { after: after.cast_unsigned(), through: through.cast_unsigned() })
}

fn ends(segment: Option<Segment>) -> [i64; 2] {
    segment.map_or([0, 0], |segment| [segment.after, segment.through].map(u64::cast_signed))
}

impl Column for Stock {
    type Sql = Vec<Option<i64>>;

    fn load(name: &str, stored: Option<Self::Sql>) -> Result<Self, Invalid> {
        Column::load(name, stored).map(Self)
    }

    fn store(&self) -> Option<Self::Sql> {
        self.0.store()
    }
}

impl Column for Vec<String> {
    type Sql = Texts;

    fn load(_: &str, stored: Option<Self::Sql>) -> Result<Self, Invalid> {
        Ok(stored.map_or_else(Vec::new, |Texts(texts)| texts))
    }

    fn store(&self) -> Option<Self::Sql> {
        (!self.is_empty()).then(|| Texts(self.clone()))
    }
}
