//! Reads numbers written with decimal points or commas, and with or without marks between thousands.

use std::borrow::Cow;

/// Times are held in these decimal places until the earliest is subtracted: enough for every digit of an
/// `f64` tick time, while the largest time still fits an `i128`.
const TIME_DECIMALS: i64 = 24;
const MARKS: [char; 2] = ['.', ','];
/// These only ever stand between thousands.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

pub(super) enum Unreadable {
    NotANumber,
    /// This mark could stand before decimals or between thousands.
    Ambiguous(char),
}

/// What the marks in one cell are for, as far as the cell alone tells.
enum Marks {
    Known { decimal: Option<char>, thousands: Option<char> },
    Ambiguous(char),
}

fn marks(cell: &str) -> Option<Marks> {
    let unsigned = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
    let digits = unsigned.split(['e', 'E']).next()?;
    let mut found = digits.chars().filter(|c| !c.is_ascii_digit());
    let Some(first) = found.next() else { return Some(Marks::Known { decimal: None, thousands: None }) };
    let last = found.next_back();
    if last.is_none() && MARKS.contains(&first) {
        let ambiguous = digits.len() == unsigned.len() && is_grouped(digits, first);
        return Some(if ambiguous {
            Marks::Ambiguous(first)
        } else {
            Marks::Known { decimal: Some(first), thousands: None }
        });
    }
    let decimal = last.filter(|&last| last != first);
    let (whole, fraction) = decimal.and_then(|mark| digits.rsplit_once(mark)).unwrap_or((digits, ""));
    let valid = (MARKS.contains(&first) || SPACERS.contains(&first))
        && decimal.is_none_or(|mark| MARKS.contains(&mark))
        && is_grouped(whole, first)
        && is_digits(fraction);
    valid.then_some(Marks::Known { decimal, thousands: Some(first) })
}

/// Whether a cell is a number in some style.
pub(super) fn is_number(cell: &str) -> bool {
    !matches!(Style::new(b',').read(cell), Err(Unreadable::NotANumber))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `whole` is a whole number with `mark` between its thousands.
fn is_grouped(whole: &str, mark: char) -> bool {
    let mut groups = whole.split(mark);
    groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0') && is_digits(first))
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

/// How one file writes its numbers, learnt from those that can be read only one way.
pub(super) struct Style {
    /// For each of `MARKS`, whether it has been seen in this use.
    decimal: [bool; 2],
    thousands: [bool; 2],
    separator: u8,
}

impl Style {
    pub fn new(separator: u8) -> Self {
        Self { decimal: [false; 2], thousands: [false; 2], separator }
    }

    pub fn learn(&mut self, cell: &str) {
        if let Some(Marks::Known { decimal, thousands }) = marks(cell) {
            for (index, mark) in MARKS.into_iter().enumerate() {
                self.decimal[index] |= decimal == Some(mark);
                self.thousands[index] |= thousands == Some(mark);
            }
        }
    }

    /// The cell's value, and its digits as Rust would write them.
    pub fn read<'a>(&self, cell: &'a str) -> Result<(f64, Cow<'a, str>), Unreadable> {
        let thousands = match marks(cell).ok_or(Unreadable::NotANumber)? {
            Marks::Known { thousands, .. } => thousands,
            Marks::Ambiguous(mark) => {
                self.is_thousands(mark).ok_or(Unreadable::Ambiguous(mark))?.then_some(mark)
            }
        };
        let plain = if thousands.is_none() && !cell.contains([',', '\u{2212}']) {
            Cow::Borrowed(cell)
        } else {
            let kept = cell.chars().filter(|&c| Some(c) != thousands);
            Cow::Owned(kept.collect::<String>().replace(',', ".").replace('\u{2212}', "-"))
        };
        let value =
            plain.parse().ok().filter(|value: &f64| value.is_finite()).ok_or(Unreadable::NotANumber)?;
        Ok((value, plain))
    }

    /// What `mark` means in a number such as 1,234, if the rest of the file settles it.
    fn is_thousands(&self, mark: char) -> Option<bool> {
        let (this, other) = if mark == MARKS[0] { (0, 1) } else { (1, 0) };
        match (self.decimal[this], self.thousands[this], self.decimal[other]) {
            (true, false, false) => Some(false),
            (false, true, _) => Some(true),
            // Semicolons come from the locales that write a thousand as 1.000.
            (false, false, false) if mark == '.' && self.separator != b';' => Some(false),
            _ => None,
        }
    }
}

/// A time in exact decimal, so that subtracting an epoch leaves 0.04 and not 0.03999996.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ExactTime(i128);

impl ExactTime {
    /// From the digits that `Style::read` gives. None if too large.
    pub fn new(plain: &str) -> Option<Self> {
        let unsigned = plain.trim_start_matches(['-', '+']);
        let (digits, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let mut place = whole.len() as i64 + i64::from(exponent.parse::<i32>().ok()?) + TIME_DECIMALS;
        let mut units = 0i128;
        for digit in whole.chars().chain(fraction.chars()) {
            place -= 1;
            if digit != '0' && place >= 0 {
                let unit = 10i128.checked_pow(place.try_into().ok()?)?;
                units = units.checked_add(unit.checked_mul(digit.to_digit(10)?.into())?)?;
            }
        }
        Some(Self(if plain.starts_with('-') { -units } else { units }))
    }

    /// The `f64` nearest to the seconds since `start`.
    pub fn since(self, start: Self) -> f64 {
        // Dividing would round twice; parsing rounds once, and cannot fail on an integer's digits.
        format!("{}e-{TIME_DECIMALS}", self.0.saturating_sub(start.0)).parse().unwrap_or_default()
    }
}
