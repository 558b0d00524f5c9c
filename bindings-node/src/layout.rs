//! Decoding, and the bounds of a time range.

use napi::{Env, Result};
use napi_derive::napi;
use snowmint::{Error, ErrorKind, parse_id, uid};

use crate::convert::{SettingTexts, settings, throwing, unix_ms};

#[napi(object, object_from_js = false)]
pub struct Decoded {
    pub id: String,
    pub created_at: f64,
    pub worker: f64,
    pub sequence: f64,
}

#[napi(catch_unwind)]
pub fn decode(env: &Env, id: String, layout: SettingTexts) -> Result<Decoded> {
    throwing(env, || {
        let decoded = settings(&layout)?.to_layout()?.decode(parse_64_bit_id(&id)?)?;
        Ok(Decoded {
            id: decoded.id.to_string(),
            created_at: unix_ms(decoded.created_at),
            worker: exact("worker", decoded.worker)?,
            sequence: exact("sequence", decoded.sequence)?,
        })
    })
}

fn parse_64_bit_id(text: &str) -> snowmint::Result<u64> {
    parse_id(text).map_err(|error| match uid::decode(text) {
        Ok(other) => Error::new(error.kind(), format!("{} is a {}. Use `decodeUid`.", other.id, other.kind)),
        Err(_) => error,
    })
}

/// A layout may give one field more bits than a JavaScript number has.
fn exact(field: &str, value: u64) -> snowmint::Result<f64> {
    if value >> f64::MANTISSA_DIGITS == 0 {
        return Ok(value as f64);
    }
    let message = format!("the {field}, {value}, is too large for a JavaScript number. Is the layout right?");
    Err(Error::new(ErrorKind::InvalidId, message))
}

#[napi(object, object_from_js = false)]
pub struct Bounds {
    pub min: String,
    pub max: String,
}

#[napi(catch_unwind)]
pub fn bounds(env: &Env, from: String, to: String, layout: SettingTexts) -> Result<Bounds> {
    let bounds = throwing(env, || settings(&layout)?.to_layout()?.bounds(from.parse()?, to.parse()?))?;
    Ok(Bounds { min: bounds.min.to_string(), max: bounds.max.to_string() })
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct DecodedUid {
    pub kind: &'static str,
    pub id: String,
    pub created_at: Option<f64>,
}

#[napi(catch_unwind)]
pub fn decode_uid(env: &Env, text: String) -> Result<DecodedUid> {
    let decoded = throwing(env, || uid::decode(&text))?;
    Ok(DecodedUid { kind: decoded.kind.name(), id: decoded.id, created_at: decoded.created_at.map(unix_ms) })
}
