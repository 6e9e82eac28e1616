//! The call that makes a tag again, for `leaf_export()`.

use leaf_core::kinds::Value;
use pgrx::pg_extern;
use pgrx::spi::quote_literal;

use super::Sql;
use crate::catalog::Row;
use crate::pg::tuple::RowArgument;
use crate::pg::value::{At, Text};

/// The function's name and its arguments so far, with no closing parenthesis. A template is the tag's earliest.
#[pg_extern]
fn creation(row: RowArgument) -> Sql<Text> {
    let mut row = row.read(Row::read)?;
    row.spec.template = row.spec.past_templates.first().cloned().or(row.spec.template);
    let name = quote_literal(&row.biz_tag);
    if let (Some(upstream), Some(stock)) = (&row.upstream, row.stock) {
        return Ok(Text(format!("leaf_attach({name}, {}, stock => {stock}", quote_literal(upstream))));
    }
    let sizes = [
        ("step", Some(row.step.into())),
        ("max_step", Some(row.max_step.max(row.step).into())),
        ("failover_gap", row.failover_gap),
        ("cache", (row.cache > 1).then_some(row.cache.into())),
    ];
    let sizes = sizes.into_iter().filter(|(size, _)| row.spec.kind.sizing_arguments().contains(size));
    let mut arguments: Vec<_> = sizes
        .filter_map(|(size, value)| Some((size, Value::Integer(value?))))
        .chain(row.spec.create_arguments())
        .collect();
    arguments.sort_by_key(|&(parameter, _)| parameter != "start");

    let written = arguments.into_iter().filter_map(|(parameter, value)| {
        let literal = match value {
            Value::Integer(number) => number.to_string(),
            Value::Boolean(truth) => truth.to_string(),
            Value::Text(text) => quote_literal(text),
            Value::Time(time) => quote_literal(At(time).printed()),
            Value::Bytes(_) | Value::Texts(_) => return None,
        };
        Some(format!(", {parameter} => {literal}"))
    });
    Ok(Text(format!("{}({name}{}", row.spec.kind.create_function(), written.collect::<String>())))
}
