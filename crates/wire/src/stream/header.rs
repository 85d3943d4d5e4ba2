//! What comes before and after an update's entities.

use super::bits::{unzigzag, zigzag};
use super::{BitReader, BitWriter, Frame, Handle, UPDATE_WINDOW};
use crate::DecodeError;

/// The low bits of an update's number. The client finds the rest from the newest that it has.
const NUMBER_BITS: u32 = 14;

/// How far a player's inputs have come. The counts are their low 8 bits, which the window of inputs makes enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// How many the gateway has.
    pub received: u8,
    /// How many have had their tick.
    pub applied: u8,
    /// How many wait at the entity. The client holds back if that stays above zero.
    pub waiting: u8,
}

/// The start of an update.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    /// Counts this client's updates from 1.
    pub number: u32,
    /// The newest update that the gateway knows to have arrived, or 0. It knows the fate of all before, so both
    /// ends know what each entity's baseline is, and no entry need say.
    pub settled: u32,
    /// The period whose state it carries.
    pub frame: Frame,
    /// None for a client that has sent no input.
    pub progress: Option<Progress>,
}

impl Header {
    /// The frame that it has if one update has been sent in each since the settled one.
    fn usual_frame(&self, settled_frame: Frame) -> Frame {
        settled_frame.wrapping_add(self.number - self.settled)
    }

    /// Writes the header, given the frame of the settled update.
    pub fn write(&self, settled_frame: Frame, out: &mut BitWriter) {
        out.put((self.number % (1 << NUMBER_BITS)).into(), NUMBER_BITS);
        out.put_code(self.number - self.settled - 1, 1);
        out.put_number(zigzag(self.frame.wrapping_sub(self.usual_frame(settled_frame)) as i32));
        out.put_flag(self.progress.is_some());
        if let Some(Progress { received, applied, waiting }) = self.progress {
            out.put(received.into(), 8);
            out.put_code(received.wrapping_sub(applied).into(), 1);
            out.put_code(waiting.into(), 0);
        }
    }

    /// Reads a header, given the number of the newest update received. It is none if `frame_of` no longer knows the
    /// settled update, which means that later updates have overtaken this one.
    pub fn read(
        bits: &mut BitReader<'_>,
        newest: u32,
        frame_of: impl FnOnce(u32) -> Option<Frame>,
    ) -> Result<Option<Self>, DecodeError> {
        let latest = newest.saturating_add(UPDATE_WINDOW);
        let number =
            latest.checked_sub(latest.wrapping_sub(bits.get(NUMBER_BITS) as u32) % (1 << NUMBER_BITS));
        let (between, skew) = (bits.get_code(1), unzigzag(bits.get_number()));
        let progress = bits.get_flag().then(|| {
            let received = bits.get(8) as u8;
            let applied = received.wrapping_sub(bits.get_code(1) as u8);
            Progress { received, applied, waiting: bits.get_code(0) as u8 }
        });
        bits.check("update header")?;
        let settled = number.and_then(|number| number.checked_sub(between)?.checked_sub(1));
        let (Some(number), Some(settled), ..UPDATE_WINDOW) = (number, settled, between) else {
            return Err(DecodeError("update number"));
        };
        let header = Self { number, settled, frame: 0, progress };
        let frame = frame_of(settled).map(|frame| header.usual_frame(frame).wrapping_add_signed(skew));
        Ok(frame.map(|frame| Self { frame, ..header }))
    }
}

/// The handles at which the gateway has looked for this frame. All that had changed there have been sent, but for a
/// list of exceptions, so the rest are still as the client reckons.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sweep {
    /// It vouches for none.
    #[default]
    Nothing,
    /// For every one.
    All,
    /// From the first up to the second, going round the end if that is not higher.
    Between(Handle, Handle),
}

impl Sweep {
    /// The most bits that one takes.
    pub const MAX_BITS: usize = 48;

    /// The handles below `end` that it covers.
    pub fn ranges(self, end: usize) -> [std::ops::Range<usize>; 2] {
        let within = |handle: Handle| usize::from(handle).min(end);
        match self {
            Self::Nothing => [0..0, 0..0],
            Self::All => [0..end, 0..0],
            Self::Between(from, to) if from < to => [within(from)..within(to), 0..0],
            Self::Between(from, to) => [0..within(to), within(from)..end],
        }
    }

    /// Writes it.
    pub fn write(self, out: &mut BitWriter) {
        if !out.put_flag(self == Self::All) {
            out.put_flag(self != Self::Nothing);
        }
        if let Self::Between(from, to) = self {
            [from, to].into_iter().for_each(|handle| out.put_code(handle.into(), 10));
        }
    }

    /// Reads one.
    pub fn read(bits: &mut BitReader<'_>) -> Self {
        if bits.get_flag() {
            Self::All
        } else if bits.get_flag() {
            Self::Between(bits.get_code(10) as Handle, bits.get_code(10) as Handle)
        } else {
            Self::Nothing
        }
    }
}
