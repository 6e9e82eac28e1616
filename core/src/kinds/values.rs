//! From positions to values and back, whatever the tag's kind.

use super::{Decoded, Draft, IssuedAt, Layout};
use crate::Invalid;
use crate::engine::{Node, Position};

impl Layout {
    /// The ID at `position`, if the tag's counter gives numbers.
    pub fn id(&self, position: Position, node: Node) -> Option<i64> {
        match self {
            Self::Plain(plain) => Some(plain.value(position)),
            Self::Snowflake(snowflake) => Some(snowflake.id(position, node)),
            Self::Opaque(opaque) => Some(opaque.id(position)),
            _ => None,
        }
    }

    /// What monitoring shows for `position`: the ID, a template's serial, or else the count.
    pub fn status_value(&self, position: Position, node: Node) -> i64 {
        match self {
            Self::Format(template) => template.serial(position).cast_signed(),
            _ => self.id(position, node).unwrap_or(position.cast_signed()),
        }
    }

    /// Readies `draft` for [`Self::text`], or refuses the arguments before a number is spent on
    /// them. `None` if the tag's counter gives no text.
    pub fn redraft(&self, draft: &mut Draft, dc: &str, args: &[impl AsRef<str>]) -> Option<Result<(), Invalid>> {
        match self {
            Self::Format(template) => Some(template.redraft(draft, dc, args)),
            Self::Code(_) if args.is_empty() => Some(Ok(())),
            Self::Code(_) => Some(Err(Invalid::new("a code takes no arguments"))),
            _ => None,
        }
    }

    /// The text at `position`, in UTF-8, after [`Self::redraft`] has succeeded. `None` means that the
    /// position is skipped, and the caller draws another.
    #[inline]
    pub fn text<'d>(&self, draft: &'d mut Draft, position: Position, node: Node) -> Option<&'d [u8]> {
        match self {
            Self::Format(template) => Some(template.render(draft, position, node)),
            Self::Code(code) => {
                let code = code.code(&mut draft.ahead, position)?;
                code.as_bytes().clone_into(&mut draft.text);
                Some(&draft.text)
            }
            _ => None,
        }
    }

    /// What an ID says, if the tag can give it.
    pub fn decode_id(&self, id: i64) -> Option<Decoded<'static>> {
        let (position, serial) = match self {
            Self::Plain(plain) => (plain.read(id)?, id),
            Self::Opaque(opaque) => opaque.read(id).map(|position| (position, position.cast_signed()))?,
            Self::Series(series) if series.length().is_none() && id >= series.start() => (0, id),
            Self::Snowflake(snowflake) => {
                let (position, node) = snowflake.read(id)?;
                return Some(Decoded {
                    position,
                    serial: snowflake.sequence(position).cast_signed(),
                    issued_at: Some(IssuedAt::Instant(snowflake.time_of(position))),
                    node: snowflake.nodes().map(|_| node),
                    ..Decoded::default()
                });
            }
            _ => return None,
        };
        Some(Decoded { position, serial, ..Decoded::default() })
    }

    /// What a text says, if the tag can give it. The serial of a public ID is its number.
    pub fn decode_text<'a>(&self, typed: &'a str) -> Option<Decoded<'a>> {
        let (position, serial, canonical) = match self {
            Self::Format(template) => return template.read(typed),
            Self::Series(series) => return series.read(typed),
            Self::Code(code) => {
                let (position, code) = code.read(typed)?;
                (position, position.cast_signed(), if *code == *typed { typed.into() } else { code.to_string().into() })
            }
            Self::PublicId(public) => (0, public.decode(typed.as_bytes())?, typed.into()),
            _ => return None,
        };
        Some(Decoded { position, serial, canonical, ..Decoded::default() })
    }
}
