//! How the lanes of one request fall on the banks of shared memory.
//!
//! A histogram's atomics never repeat a pattern, so this runs for each of them. It has no branch that depends on one
//! lane's address, which scattered addresses would mispredict.

use crate::lanes::{self, LANES, LaneValues, Mask};

const BANKS: usize = 32;
/// A row has one word of each bank. Lanes that keep within this many are counted in a table.
const TABLE_ROWS: usize = 32;
/// Stands for the word of a lane that takes no part.
const IDLE: u32 = u32::MAX;

/// How some lanes use the banks.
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
                let (mut words, mut lowest, mut highest) = ([0; LANES], IDLE, 0);
                for lane in lanes::indices() {
                    let idle = IDLE * u32::from(!lanes::has(lanes, lane));
                    words[lane] = (addresses[lane] / 4) | idle;
                    (lowest, highest) = (lowest.min(words[lane]), highest.max(words[lane] & !idle));
                }
                let each = match highest.wrapping_sub(lowest) as usize / BANKS {
                    last_row @ ..TABLE_ROWS => EachBank::by_table(&words, lowest, last_row),
                    _ => EachBank::by_comparing(&words, lanes),
                };
                let (mut words, mut lanes, mut at_one_word) = (0u32, 0u32, 0u32);
                // There are as many banks as lanes.
                for bank in lanes::indices() {
                    words = words.max(each.words[bank].into());
                    lanes = lanes.max(each.lanes[bank].into());
                    at_one_word = at_one_word.max(each.at_one_word[bank].into());
                }
                Self { words: words.into(), lanes: lanes.into(), at_one_word: at_one_word.into() }
            },
        )
    }
}

impl EachBank {
    /// Counts the lanes at each word from `lowest` on, which only renumbers the banks.
    #[inline(always)]
    fn by_table(words: &LaneValues, lowest: u32, last_row: usize) -> Self {
        let (mut table, mut each) = ([[0u8; BANKS]; TABLE_ROWS], Self::default());
        for &word in words {
            table.as_flattened_mut()[(word - lowest) as usize % (TABLE_ROWS * BANKS)] += u8::from(word != IDLE);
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
        let (padded, mut each) = ([[IDLE; LANES], *words], Self::default());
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
