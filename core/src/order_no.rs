//! The pieces of `leaf_format_order_no` and `leaf_child_no`.

use chrono::{Datelike, Timelike};

use crate::Invalid;
use crate::time::LocalTime;

const ZEROS: &[u8; 32] = &[b'0'; 32];

/// `yyMMddHHmmss`, in ASCII.
pub fn time_digits(time: LocalTime) -> Result<[u8; 12], Invalid> {
    let civil = time.civil().filter(|civil| (1..=9999).contains(&civil.year()));
    let civil = civil.ok_or_else(|| Invalid::new("at must be between the years 1 and 9999"))?;
    let fields = [civil.year_ce().1 % 100, civil.month(), civil.day(), civil.hour(), civil.minute(), civil.second()];
    Ok(std::array::from_fn(|at| b'0' + (if at % 2 == 0 { fields[at / 2] / 10 } else { fields[at / 2] % 10 }) as u8))
}

/// A number that is padded with zeros and never cut, so that distinct numbers stay distinct.
#[derive(Default)]
pub struct Padded(itoa::Buffer);

impl Padded {
    /// The zeros and the digits of `number`, which the caller knows as `name`.
    #[inline]
    pub fn format(&mut self, name: &str, number: i64, width: i64) -> Result<[&[u8]; 2], Invalid> {
        let width = Invalid::unless_within("width", width, 1..=ZEROS.len())?;
        let digits = self.0.format(Invalid::unless_within(name, number, 0..=i64::MAX)?).as_bytes();
        Ok([&ZEROS[..width.saturating_sub(digits.len())], digits])
    }
}
