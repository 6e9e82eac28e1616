//! Formatting numbers that the caller already has.

use leaf_core::Invalid;
use leaf_core::order_no::{self, Padded};
use leaf_core::time::Timestamp;

use crate::error::Result;
use crate::pg::call::{Call, sql_function};
use crate::pg::value::{self, At};
use crate::pg::zone::{self, Zone};
use crate::pg::{Datum, Local, changes};
use crate::settings;

// These read no table, so their symbols have never had to change.
sql_function!("leaf_format_order_no" => |call, ()| format_order_no(call), fast = |_| Err(()));
sql_function!("leaf_child_no" => |call, ()| child_no(call), fast = |_| Err(()));

/// What the last call worked out. The next nearly always has the same zone, and the same second.
struct Memo {
    changes: u64,
    zone_name: Option<Vec<u8>>,
    zone: Zone,
    /// The `leaf_id.datacenter` setting, in the database's encoding.
    datacenter: Vec<u8>,
    second: Option<(i64, [u8; 12])>,
}

static MEMO: Local<Option<Memo>> = Local::new(None);

impl Memo {
    #[cold]
    fn new(zone_name: Option<&[u8]>) -> Result<Self> {
        Ok(Self {
            changes: changes::count(),
            zone_name: zone_name.map(<[u8]>::to_vec),
            zone: settings::zone_or_default(zone_name.map(value::decode).as_deref())?,
            datacenter: value::encode(settings::datacenter().as_bytes()).into_owned(),
            second: None,
        })
    }

    #[inline]
    fn digits(&mut self, at: Timestamp) -> Result<[u8; 12]> {
        match self.second {
            Some((second, digits)) if second == at.unix_second() => Ok(digits),
            _ if !at.is_finite() => Err(Invalid::new("at must be finite").into()),
            _ => Ok(self.second.insert((at.unix_second(), order_no::time_digits(self.zone.local(at))?)).1),
        }
    }
}

/// `(id, prefix, at, dc, width, time_zone)`. Null stands for the default in `at`, `dc` and
/// `time_zone`, and makes the result null anywhere else.
fn format_order_no(call: &Call) -> Result<Option<Datum>> {
    let (Some(id), Some(prefix), Some(width)) = (call.arg(0), call.bytes(1), call.arg(4)) else { return Ok(None) };
    let zone_name = call.short_bytes(5);
    let mut memo = MEMO.borrow_mut();
    let memo = match &mut *memo {
        Some(memo) if memo.changes == changes::count() && memo.zone_name.as_deref() == zone_name => memo,
        outdated => outdated.insert(Memo::new(zone_name)?),
    };
    let time = memo.digits(call.arg(2).map_or_else(zone::now, |At(at)| at))?;
    let mut padded = Padded::default();
    let [zeros, digits] = padded.format("id", id, width)?;
    Ok(Some(value::text_datum(&[prefix, call.bytes(3).unwrap_or(&memo.datacenter), &time, zeros, digits])))
}

/// `(parent, n, width)`.
fn child_no(call: &Call) -> Result<Option<Datum>> {
    let (Some(parent), Some(n), Some(width)) = (call.bytes(0), call.arg(1), call.arg(2)) else { return Ok(None) };
    let mut padded = Padded::default();
    let [zeros, digits] = padded.format("n", n, width)?;
    Ok(Some(value::text_datum(&[parent, b"-S", zeros, digits])))
}
