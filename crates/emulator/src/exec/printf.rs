//! The device's `printf`.

use std::iter::Peekable;
use std::str::Chars;

use crate::exec::state::{ACCESS_STEPS, ExecResult, WarpExecutor};

/// The longest string, width or precision.
const MAX_FIELD: usize = 4096;

/// A conversion specification: what lies between a `%` and its letter.
#[derive(Default)]
struct Specification {
    flags: String,
    width: usize,
    precision: Option<usize>,
    bytes: u32,
}

/// A thread's arguments, each aligned to its size.
struct Arguments {
    lane: usize,
    next: u64,
    used: u32,
}

impl WarpExecutor<'_, '_> {
    pub(crate) fn read_string(&mut self, lane: usize, address: u64) -> ExecResult<String> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_FIELD {
            self.block.steps += ACCESS_STEPS;
            match self.read_scalar(lane, address.wrapping_add(bytes.len() as u64), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns the number of arguments that it used, as the device's does.
    pub(crate) fn printf(&mut self, lane: usize, format: u64, values: u64) -> ExecResult<u32> {
        let format = self.read_string(lane, format)?;
        let (mut characters, mut arguments) = (format.chars().peekable(), Arguments { lane, next: values, used: 0 });
        let mut text = String::new();
        while let Some(character) = characters.next() {
            if character != '%' {
                text.push(character);
                continue;
            }
            let specification = self.specification(&mut characters, &mut arguments)?;
            text += &self.convert(characters.next().unwrap_or('%'), &specification, &mut arguments)?;
        }
        self.host.stats.print(&text);
        Ok(arguments.used)
    }

    fn argument(&mut self, arguments: &mut Arguments, bytes: u32) -> ExecResult<u64> {
        let size = u64::from(bytes);
        let address = arguments.next.wrapping_add(size - 1) & !(size - 1);
        arguments.used += 1;
        arguments.next = address.wrapping_add(size);
        self.read_scalar(arguments.lane, address, bytes)
    }

    fn specification(
        &mut self,
        characters: &mut Peekable<Chars>,
        arguments: &mut Arguments,
    ) -> ExecResult<Specification> {
        let mut number = |characters: &mut Peekable<Chars>| -> ExecResult<i64> {
            if characters.next_if_eq(&'*').is_some() {
                return Ok((self.argument(arguments, 4)? as i32).into());
            }
            let digits = std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)?.to_digit(10));
            Ok(digits.fold(0, |value, digit| (value * 10 + i64::from(digit)).min(MAX_FIELD as i64)))
        };
        let mut flags: String = std::iter::from_fn(|| characters.next_if(|&flag| "-+ #0".contains(flag))).collect();
        let width = number(characters)?;
        flags.extend((width < 0).then_some('-'));
        let precision = characters.next_if_eq(&'.').map(|_| number(characters)).transpose()?;
        let size: String = std::iter::from_fn(|| characters.next_if(|&size| "hlzjtL".contains(size))).collect();
        Ok(Specification {
            flags,
            width: (width.unsigned_abs() as usize).min(MAX_FIELD),
            precision: precision.and_then(|digits| usize::try_from(digits).ok()).map(|digits| digits.min(MAX_FIELD)),
            bytes: match size.as_str() {
                "" => 4,
                "h" => 2,
                "hh" => 1,
                _ => 8,
            },
        })
    }

    fn convert(
        &mut self,
        conversion: char,
        specification: &Specification,
        arguments: &mut Arguments,
    ) -> ExecResult<String> {
        Ok(match conversion {
            'd' | 'i' | 'u' | 'o' | 'x' | 'X' => {
                specification.integer(conversion, self.argument(arguments, specification.bytes.max(4))?)
            }
            'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => {
                specification.float(conversion, f64::from_bits(self.argument(arguments, 8)?))
            }
            'c' => specification.pad("", &char::from(self.argument(arguments, 4)? as u8).to_string(), false),
            'p' => specification.pad("0x", &format!("{:x}", self.argument(arguments, 8)?), false),
            's' => {
                let text = match self.argument(arguments, 8)? {
                    0 => "(null)".into(),
                    address => self.read_string(arguments.lane, address)?,
                };
                let kept: String = text.chars().take(specification.precision.unwrap_or(MAX_FIELD)).collect();
                specification.pad("", &kept, false)
            }
            other => other.to_string(),
        })
    }
}

impl Specification {
    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has('+') => "+",
            false if self.has(' ') => " ",
            false => "",
        }
    }

    fn pad(&self, prefix: &str, body: &str, may_use_zeros: bool) -> String {
        let missing = self.width.saturating_sub(prefix.len() + body.len());
        match (self.has('-'), self.has('0') && may_use_zeros) {
            (true, _) => [prefix, body, &" ".repeat(missing)].concat(),
            (false, true) => [prefix, &"0".repeat(missing), body].concat(),
            (false, false) => [&" ".repeat(missing), prefix, body].concat(),
        }
    }

    fn integer(&self, conversion: char, bits: u64) -> String {
        let unused = 64 - 8 * self.bytes;
        let (unsigned, signed) = (bits << unused >> unused, (bits << unused) as i64 >> unused);
        let marked = |mark| if self.has('#') && unsigned != 0 { mark } else { "" };
        let (prefix, digits) = match conversion {
            'u' => ("", unsigned.to_string()),
            'o' => (marked("0"), format!("{unsigned:o}")),
            'x' => (marked("0x"), format!("{unsigned:x}")),
            'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        self.pad(prefix, &format!("{digits:0>0$}", self.precision.unwrap_or(0)), self.precision.is_none())
    }

    /// `%a` prints as `%e` does.
    fn float(&self, conversion: char, value: f64) -> String {
        let (magnitude, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |digits: usize| {
            let text = format!("{magnitude:.digits$e}");
            let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (mantissa.to_owned(), exponent.parse::<i64>().unwrap_or(0))
        };
        let trim = |digits: String| match digits.contains('.') && !self.has('#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        let body = match conversion.to_ascii_lowercase() {
            _ if value.is_nan() => "nan".into(),
            _ if value.is_infinite() => "inf".into(),
            'f' => format!("{magnitude:.precision$}"),
            'g' => match (precision.max(1) as i64, scientific(precision.max(1) - 1)) {
                (digits, (_, exponent)) if (-4..digits).contains(&exponent) => {
                    trim(format!("{magnitude:.0$}", (digits - 1 - exponent) as usize))
                }
                (_, (mantissa, exponent)) => format!("{}e{exponent:+03}", trim(mantissa)),
            },
            _ => {
                let (mantissa, exponent) = scientific(precision);
                format!("{mantissa}e{exponent:+03}")
            }
        };
        let body = if conversion.is_ascii_uppercase() { body.to_uppercase() } else { body };
        self.pad(self.sign(value.is_sign_negative()), &body, value.is_finite())
    }
}
