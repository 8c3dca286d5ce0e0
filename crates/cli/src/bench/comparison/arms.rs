//! Which arm of one side is set against which of the other.

use kernelgate_core::{
    base::{Error, Result},
    plan::sweep::ArmId,
};
use std::{fmt, str::FromStr};

/// The value of `--arm`: the arms of each side, written as `vendor,resident`, or as one arm for both sides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArmPair([ArmPattern; 2]);

/// One arm, or all the arms of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
enum ArmPattern {
    Just(ArmId),
    Vendors,
    Variants,
}

impl ArmPattern {
    fn takes(&self, arm: &ArmId) -> bool {
        match self {
            Self::Just(own) => own == arm,
            Self::Vendors => matches!(arm, ArmId::Vendor(_)),
            Self::Variants => matches!(arm, ArmId::Variant(_)),
        }
    }
}

impl ArmPair {
    pub(super) fn takes(&self, side: usize, arm: &ArmId) -> bool {
        self.0[side].takes(arm)
    }

    /// Whether an arm is set against another, and not against itself.
    pub fn are_crossed(&self) -> bool {
        self.0[0] != self.0[1]
    }
}

impl FromStr for ArmPair {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let pick = |name: &str| match name.trim() {
            "vendor" => Ok(ArmPattern::Vendors),
            "variant" => Ok(ArmPattern::Variants),
            arm => arm.parse().map(ArmPattern::Just),
        };
        match text.split(',').collect::<Vec<_>>()[..] {
            [both] => Ok(Self([pick(both)?, pick(both)?])),
            [first, second] => Ok(Self([pick(first)?, pick(second)?])),
            _ => Err(Error::usage("a comparison has two sides").next("name one arm for each, as in vendor,resident")),
        }
    }
}

impl fmt::Display for ArmPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [first, second] = self.0.each_ref().map(|pick| match pick {
            ArmPattern::Just(arm) => arm.to_string(),
            ArmPattern::Vendors => "vendor".to_owned(),
            ArmPattern::Variants => "variant".to_owned(),
        });
        write!(f, "{first},{second}")
    }
}
