//! Turns what a check found into a fault: who, where, and at which element.

use super::access::Region;
use super::registers::Origin;
use super::setup::coordinates;
use super::warp::LaneGroup;
use super::{ExecResult, FaultAt, WarpExecutor};
use crate::fault::{AccessKind, FaultKind, Location, MaskProblem, Place, Site, Space, Use};
use crate::lanes::{self, LANES, Mask, Register};
use crate::program::{Action, Pc};
use crate::ptx::is_toolkit_header;
use crate::race::{AccessRecord, Conflict};

impl WarpExecutor<'_, '_> {
    fn location(&self, pc: Pc) -> &Location {
        &self.context.program.locations[pc as usize]
    }

    fn site(&self, location: &Location, block: u32, warp: u32, lane: usize) -> Site {
        Site {
            location: location.clone(),
            block: coordinates(block, self.context.launch.grid),
            thread: coordinates(warp * LANES as u32 + lane as u32, self.context.launch.block),
        }
    }

    pub fn site_of(&self, access: AccessRecord) -> Site {
        self.site(self.location(access.pc()), access.block - 1, access.warp(), lanes::first(access.lanes))
    }

    /// A fault of one lane at the current instruction, or at the user's call that led to it.
    #[cold]
    pub fn fault(&self, lane: usize, kind: FaultKind) -> Box<FaultAt> {
        let calls = self.warp.frames[lane].iter().rev().map(|frame| frame.call);
        let is_users =
            |location: &&Location| location.source.as_ref().is_some_and(|source| !is_toolkit_header(&source.file));
        let location = std::iter::once(self.pc).chain(calls).map(|pc| self.location(pc)).find(is_users);
        let site = self.site(location.unwrap_or(self.location(self.pc)), self.block.index, self.warp.order.index, lane);
        Box::new(FaultAt { kind, site })
    }

    pub fn fault_at(&mut self, group: LaneGroup, kind: FaultKind) -> Box<FaultAt> {
        self.pc = group.pc;
        self.fault(lanes::first(group.lanes), kind)
    }

    /// Ends a parallel attempt at something whose effect depends on the order of blocks.
    pub fn require_order(&self) -> ExecResult {
        match self.host.is_parallel {
            true => Err(self.fault(0, FaultKind::Illegal("blocks depend on one another".into()))),
            false => Ok(()),
        }
    }

    /// What lies at an address in or near a region, for an access of `bytes`.
    pub fn place(&self, region: Region, address: u64, bytes: u32, lane: usize) -> Place {
        let (space, name, element_size) = match region {
            Region::Buffer(index) => {
                let label = self.context.global.buffers[index].label;
                (label.space, label.name.as_str(), label.element_size)
            }
            Region::Shared(index) => (Space::Shared, self.context.program.shared[index].name.as_str(), None),
            Region::Stack => (Space::Local, "stack", None),
            Region::Parameters => (Space::Parameter, "parameters", None),
        };
        Place {
            space,
            name: name.into(),
            offset: address.wrapping_sub(region.start()) as i64,
            element_size: element_size.unwrap_or(bytes),
            size: self.size(region, lane).into(),
        }
    }

    #[inline(always)]
    pub fn require_defined(&self, reg: Register, lanes: Mask, reached: Use) -> ExecResult {
        match self.warp.registers.undefined_for_control(reg, lanes) {
            0 => Ok(()),
            undefined_lanes => {
                let lane = lanes::first(undefined_lanes);
                Err(self.undefined(self.warp.registers.origin(reg, lane), lane, reached))
            }
        }
    }

    #[cold]
    pub fn undefined(&self, origin: Origin, lane: usize, reached: Use) -> Box<FaultAt> {
        let kind = match origin {
            Origin::Memory { pc, address, bytes } => FaultKind::Uninitialised {
                place: self.place(self.nearest(address).unwrap_or(Region::Stack), address, bytes.into(), lane),
                loaded_at: self.location(pc).clone(),
                reached,
            },
            Origin::Register { pc } => FaultKind::UnsetVariable { read_at: self.location(pc).clone(), reached },
            Origin::Shuffle { pc, lane } => {
                let shuffled_at = self.location(pc).clone();
                FaultKind::BadShuffleMask(MaskProblem::AbsentSource { lane: lane.into(), shuffled_at, reached })
            }
        };
        self.fault(lane, kind)
    }

    #[cold]
    pub fn race(&self, conflict: Conflict, place: Place, access: AccessKind) -> Box<FaultAt> {
        let Conflict { lane, earlier, earlier_class } = conflict;
        let earlier_access = match self.context.program.ops[earlier.pc() as usize].action {
            Action::Atomic(_) => AccessKind::Atomic,
            _ if earlier_class.writes() => AccessKind::Write,
            _ => AccessKind::Read,
        };
        let earlier = self.site_of(earlier);
        self.fault(lane, FaultKind::Race { place, access, earlier, earlier_access })
    }
}
