//! How the lanes of one request fall on the banks of shared memory.
//!
//! A histogram's atomics never repeat a pattern, so this runs for each of them. It has no branch that depends on one
//! lane's address, which scattered addresses would mispredict.

use crate::lanes::{self, LANES, LaneValues, Mask};

const BANKS: usize = 32;
/// A row has one word of each bank. Lanes that keep within this many are counted in a table.
const TABLE_ROWS: usize = 16;

/// How some lanes use the banks.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct BankUse {
    /// The most distinct words that they ask of one bank, and the most of them that ask one bank.
    pub words: u64,
    pub lanes: u64,
    /// The most of them that ask for one word.
    pub at_one_word: u64,
}

/// The same for each bank.
#[derive(Default)]
struct EachBank {
    words: [u8; BANKS],
    lanes: [u8; BANKS],
    at_one_word: [u8; BANKS],
}

impl BankUse {
    /// A wide access is aligned, so its first bank stands for the others.
    pub(super) fn of(addresses: &LaneValues, lanes: Mask) -> Self {
        lanes::vectorised(
            #[inline(always)]
            || {
                let (mut words, mut lowest, mut highest) = ([0; LANES], u32::MAX, 0);
                for lane in lanes::indices() {
                    let idle = u32::from(!lanes::has(lanes, lane)).wrapping_neg();
                    words[lane] = (addresses[lane] / 4) | idle;
                    (lowest, highest) = (lowest.min(words[lane]), highest.max(words[lane] & !idle));
                }
                let each = match highest.wrapping_sub(lowest) as usize / BANKS {
                    last_row @ ..TABLE_ROWS => EachBank::by_table(&words, lowest, last_row),
                    _ => EachBank::by_comparing(&words, lanes),
                };
                let most = |banks: &[u8; BANKS]| banks.iter().copied().fold(0, u8::max).into();
                Self { words: most(&each.words), lanes: most(&each.lanes), at_one_word: most(&each.at_one_word) }
            },
        )
    }
}

impl EachBank {
    /// Counts the lanes at each word from `lowest` on, which only renumbers the banks. Idle lanes go to a spare row.
    #[inline(always)]
    fn by_table(words: &LaneValues, lowest: u32, last_row: usize) -> Self {
        let (mut table, mut each) = ([[0u8; BANKS]; TABLE_ROWS + 1], Self::default());
        for place in lanes::words(|lane| (words[lane] - lowest).min((TABLE_ROWS * BANKS) as u32)) {
            table.as_flattened_mut()[place as usize] += 1;
        }
        for row in &table[..=last_row] {
            for (bank, &lanes) in row.iter().enumerate() {
                each.words[bank] += lanes.min(1);
                each.lanes[bank] += lanes;
                each.at_one_word[bank] = each.at_one_word[bank].max(lanes);
            }
        }
        each
    }

    /// Compares each lane with those before it.
    #[inline(always)]
    fn by_comparing(words: &LaneValues, lanes: Mask) -> Self {
        let (padded, mut each) = ([[u32::MAX; LANES], *words], Self::default());
        let mut equal_before = [0u32; LANES];
        for lane in lanes::indices() {
            let is_equal = |back| u32::from(padded.as_flattened()[LANES + lane - back] == words[lane]);
            equal_before[lane] = (1..LANES).map(is_equal).sum();
        }
        for lane in lanes::each(lanes) {
            let bank = words[lane] as usize % BANKS;
            each.words[bank] += u8::from(equal_before[lane] == 0);
            each.lanes[bank] += 1;
            each.at_one_word[bank] = each.at_one_word[bank].max(equal_before[lane] as u8 + 1);
        }
        each
    }
}
