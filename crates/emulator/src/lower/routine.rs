//! One function's scopes, frame and labels, and the dispatch of its instructions.

use std::collections::HashMap;

use super::matrix::MatrixRegisters;
use super::{LowerError, LowerResult, ProgramBuilder, malformed};
use crate::arith::{LaneFunction, Operands};
use crate::lanes::{Register, RegisterPair};
use crate::machine::Machine;
use crate::program::{Action, Guard, Op, Pc, Routine, Span, SpecialValue, address};
use crate::ptx::body::{Instruction, Statement};
use crate::ptx::{LoadError, Location, Modifiers, Operand, StateSpace, Type, Variable};

/// What a name stands for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Binding<'a> {
    /// A register, or a family of them; `id` tells declarations of one name apart.
    Registers {
        id: usize,
        ty: Type,
        family: Option<u32>,
    },
    /// A local variable, or a parameter of a function or of a call.
    Frame(Span),
    KernelParameter(Span),
    Shared(usize),
    Label(usize),
    Targets(&'a [&'a str]),
}

/// The state of lowering one function: its symbol table, its frame and the current instruction.
pub(crate) struct Lowering<'a, 'm> {
    pub builder: &'a mut ProgramBuilder<'m>,
    pub routine: Routine,
    pub is_kernel: bool,
    scopes: Vec<HashMap<&'a str, Binding<'a>>>,
    /// The registers of each register that has been used, by declaration and number.
    pub registers: HashMap<(usize, u32), RegisterPair>,
    /// The same for those of 128 bits, the low half first.
    pub wide_registers: HashMap<(usize, u32), [RegisterPair; 2]>,
    declarations: usize,
    /// Where the frame's next variable goes.
    pub frame_top: u32,
    /// The `.reg` results, which each `ret` copies into the frame.
    pub register_results: Vec<(&'a Variable, Span)>,
    labels: Vec<Pc>,
    pub carry: Option<Register>,
    pub matrices: MatrixRegisters,
    /// What the operations of the current instruction have in common.
    pub guard: Option<Guard>,
    pub location: Location,
    uncounted: bool,
}

impl<'a, 'm: 'a> Lowering<'a, 'm> {
    pub(crate) fn run(
        builder: &'a mut ProgramBuilder<'m>,
        function: usize,
        statements: &'a [Statement<'m>],
    ) -> Result<Routine, LoadError> {
        let header = &builder.outline.functions[function];
        let start = builder.program.ops.len();
        let mut lowering = Self {
            builder,
            routine: Routine {
                function,
                is_maths_helper: header.name.starts_with("__internal_"),
                ..Routine::default()
            },
            is_kernel: header.is_kernel,
            scopes: vec![HashMap::new()],
            registers: HashMap::new(),
            wide_registers: HashMap::new(),
            declarations: 0,
            frame_top: 0,
            register_results: Vec::new(),
            labels: Vec::new(),
            carry: None,
            matrices: MatrixRegisters::of(statements),
            guard: None,
            location: Location::of_ptx_line(header.line),
            uncounted: false,
        };
        let signature = lowering.signature(&header.parameters, &header.results);
        signature.map_err(|error| error.at(&lowering.location, || header.name.clone()))?;
        lowering.statements(statements)?;
        (lowering.guard, lowering.uncounted) = (None, false);
        let end = lowering.leave();
        end.map_err(|error| error.at(&lowering.location, || header.name.clone()))?;

        let ops = &mut lowering.builder.program.ops;
        for op in &mut ops[start..] {
            let targets = match &mut op.action {
                Action::Branch(target) => std::slice::from_mut(target),
                Action::BranchTable(_, targets) => targets,
                _ => continue,
            };
            targets.iter_mut().for_each(|label| *label = lowering.labels[*label as usize]);
        }
        Ok(Routine { ops: start..ops.len(), ..lowering.routine })
    }

    fn signature(&mut self, parameters: &'a [Variable], results: &'a [Variable]) -> LowerResult {
        for parameter in parameters {
            let span = self.reserve(parameter.bytes, parameter.alignment)?;
            self.routine.parameters.push(span);
            if self.is_kernel {
                self.bind(&parameter.name, Binding::KernelParameter(span));
            } else if parameter.space == StateSpace::Register {
                self.declare(parameter)?;
                self.load_from_frame(span, parameter.ty, &Operand::Name(&parameter.name))?;
            } else {
                self.bind(&parameter.name, Binding::Frame(span));
            }
        }
        if self.is_kernel {
            // A kernel's parameters were laid out as a frame is, but lie in a window of their own.
            (self.frame_top, self.routine.frame_bytes) = (0, 0);
        }
        for result in results {
            let span = self.reserve(result.bytes, result.alignment)?;
            self.routine.results.push(span);
            if result.space == StateSpace::Register {
                self.declare(result)?;
                self.register_results.push((result, span));
            } else {
                self.bind(&result.name, Binding::Frame(span));
            }
        }
        Ok(())
    }

    fn statements(&mut self, statements: &'a [Statement<'m>]) -> Result<(), LoadError> {
        let mut scopes = self.find_labels(statements).into_iter();
        let mut frame_tops = Vec::new();
        for statement in statements {
            match statement {
                Statement::Open => {
                    self.scopes.extend(scopes.next());
                    frame_tops.push(self.frame_top);
                }
                Statement::Close => {
                    if frame_tops.len() > 1 {
                        self.scopes.pop();
                        self.frame_top = frame_tops.pop().unwrap_or_default();
                    }
                }
                Statement::Declare(variable) => {
                    let location = Location::of_ptx_line(variable.line);
                    let declared = self.declare(variable);
                    declared.map_err(|error| error.at(&location, || variable.name.clone()))?;
                }
                Statement::Label(name) => {
                    if let Some(Binding::Label(label)) = self.lookup(name) {
                        self.labels[label] = self.builder.program.ops.len() as Pc;
                    }
                }
                Statement::Targets(..) => {}
                Statement::Instruction(instruction) => {
                    let start = self.builder.program.ops.len() as Pc;
                    let first = self.builder.program.ops.len();
                    let lowered = self.instruction(instruction).and_then(|()| self.track(instruction, first));
                    self.builder.note_instruction(instruction, start..self.builder.program.ops.len() as Pc);
                    lowered.map_err(|error| error.at(&instruction.location, || instruction.spelling()))?;
                }
            }
        }
        Ok(())
    }

    /// The labels of each scope, in the order that scopes open: a branch may go forwards.
    fn find_labels(&mut self, statements: &'a [Statement<'m>]) -> Vec<HashMap<&'a str, Binding<'a>>> {
        let (mut scopes, mut open) = (Vec::new(), Vec::new());
        for statement in statements {
            match (statement, open.last().copied()) {
                (Statement::Open, _) => {
                    open.push(scopes.len());
                    scopes.push(HashMap::new());
                }
                (Statement::Close, _) => drop(open.pop()),
                (Statement::Label(name), Some(scope)) => {
                    scopes[scope].insert(*name, Binding::Label(self.labels.len()));
                    self.labels.push(self.builder.program.ops.len() as Pc);
                }
                (Statement::Targets(name, targets), Some(scope)) => {
                    scopes[scope].insert(*name, Binding::Targets(targets));
                }
                _ => {}
            }
        }
        scopes
    }

    fn declare(&mut self, variable: &'a Variable) -> LowerResult {
        let binding = match variable.space {
            StateSpace::Register if variable.bytes != variable.ty.bytes() => {
                return Err(LowerError::UnsupportedName(format!("{} (a vector register)", variable.name)));
            }
            StateSpace::Register => {
                self.declarations += 1;
                Binding::Registers { id: self.declarations, ty: variable.ty, family: variable.family }
            }
            StateSpace::Local | StateSpace::Parameter => {
                let span = self.reserve(variable.bytes, variable.alignment)?;
                if variable.space == StateSpace::Local {
                    self.routine.local_bytes = self.routine.local_bytes.max(variable.bytes);
                    self.note_local_alignment(span, variable.alignment);
                }
                Binding::Frame(span)
            }
            StateSpace::Shared => Binding::Shared(self.builder.declare_shared(variable, self.routine.function)?),
            StateSpace::Global | StateSpace::Constant => {
                return Err(LowerError::UnsupportedName(format!(
                    "{} (a global declared in a function)",
                    variable.name
                )));
            }
        };
        self.bind(&variable.name, binding);
        Ok(())
    }

    fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name, binding);
        }
    }

    pub(crate) fn lookup(&self, name: &str) -> Option<Binding<'a>> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name)).copied()
    }

    /// The declaration, number and type of a register.
    pub(crate) fn lookup_register(&self, name: &str) -> Option<(usize, u32, Type)> {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number: Option<u32> = name[stem.len()..].parse().ok();
        self.scopes.iter().rev().find_map(|scope| match (scope.get(name), scope.get(stem)) {
            (Some(&Binding::Registers { id, ty, family: None }), _) => Some((id, 0, ty)),
            (_, Some(&Binding::Registers { id, ty, family })) if number.is_some() && number < family => {
                Some((id, number?, ty))
            }
            _ => None,
        })
    }

    pub(crate) fn reserve(&mut self, bytes: u32, alignment: u32) -> LowerResult<Span> {
        let offset = self.frame_top.next_multiple_of(alignment);
        if offset + bytes > Machine::MAX_STACK_BYTES {
            return malformed(format!("a function needs more than {} bytes of local memory", Machine::MAX_STACK_BYTES));
        }
        self.frame_top = offset + bytes;
        self.routine.frame_bytes = self.routine.frame_bytes.max(self.frame_top);
        Ok(Span { offset, bytes })
    }

    /// The address of the frame, in the local window.
    pub(crate) fn frame(&mut self) -> RegisterPair {
        RegisterPair::source(match self.is_kernel {
            true => self.builder.special_value(SpecialValue::Constant(address::WINDOW_START)),
            false => *self.routine.frame_register.get_or_insert_with(|| self.builder.new_register()),
        })
    }

    fn instruction(&mut self, instruction: &Instruction) -> LowerResult {
        let Instruction { opcode, ref operands, .. } = *instruction;
        (self.location, self.uncounted, self.guard) = (instruction.location.clone(), true, None);
        if let Some((name, negated)) = instruction.guard {
            let reg = self.source(&Operand::Name(name), Type::Pred)?.low;
            self.guard = Some(Guard { reg, negated });
        }
        let modifiers = &mut Modifiers::new(&instruction.modifiers);
        match opcode {
            _ if self.asynchronous(opcode, modifiers, operands).transpose()?.is_some() => Ok(()),
            "ld" | "ldu" | "st" if modifiers.take("b128") => {
                return self.instruction(&Self::split_transfer(instruction));
            }
            "mov" if modifiers.take("b128") => self.move_wide(operands),
            "atom" if modifiers.take("b128") => self.wide_atomic(modifiers, operands),
            "tex" | "tld4" | "txq" | "suld" | "sust" | "sured" | "suq" => self.image(opcode, modifiers, operands),
            "ld" | "ldu" => self.load(opcode == "ldu", modifiers, operands),
            "applypriority" => self.apply_priority(modifiers, operands),
            "st" => self.store(modifiers, operands),
            "atom" | "red" => self.atomic(opcode == "atom", modifiers, operands),
            "cp" => self.copy_async(modifiers, operands),
            "cvta" | "isspacep" => self.convert_address(opcode == "cvta", modifiers, operands),
            "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" => self.control(opcode, modifiers, operands),
            "bar" | "barrier" => self.barrier(opcode == "bar", modifiers, operands),
            "membar" | "fence" => self.fence(modifiers),
            "shfl" | "vote" | "match" | "redux" | "elect" | "activemask" => {
                self.collective(opcode, modifiers, operands)
            }
            "mma" => self.mma(modifiers, operands),
            "wgmma" => self.wgmma(modifiers, operands),
            "wmma" => self.wmma(modifiers, operands),
            "ldmatrix" | "stmatrix" | "movmatrix" => self.move_matrix(opcode, modifiers, operands),
            "nanosleep" => {
                let [nanoseconds] = exactly(operands)?;
                let nanoseconds = self.word(nanoseconds)?;
                self.emit(Action::Sleep(nanoseconds));
                return Ok(());
            }
            // Hints, which change no result.
            "prefetch" | "prefetchu" | "pmevent" | "createpolicy" => {
                self.emit(Action::Nothing);
                return Ok(());
            }
            _ => return self.arithmetic(instruction),
        }?;
        if modifiers.is_empty() { Ok(()) } else { Err(LowerError::Unsupported) }
    }

    pub(crate) fn emit(&mut self, action: Action) {
        self.emit_guarded(action, self.guard);
    }

    pub(crate) fn emit_guarded(&mut self, action: Action, guard: Option<Guard>) {
        let counts = std::mem::take(&mut self.uncounted);
        self.builder.program.ops.push(Op {
            action,
            guard,
            rank: 0,
            counts,
            skips_barrier: [false; 2],
            watch: Default::default(),
        });
        self.builder.program.locations.push(self.location.clone());
    }

    pub(crate) fn compute(&mut self, function: LaneFunction, target: RegisterPair, sources: &[RegisterPair]) {
        self.emit(computation(function, target, sources));
    }

    /// Computes into fresh registers. That has no effect of its own, so it needs no guard.
    pub(crate) fn temporary(&mut self, function: LaneFunction, bits: u32, sources: &[RegisterPair]) -> RegisterPair {
        let low = self.builder.new_register();
        let high = (bits > 32).then(|| self.builder.new_register());
        let target = RegisterPair { low, high: high.unwrap_or(Register::SINK) };
        self.emit_guarded(computation(function, target, sources), None);
        RegisterPair { low, high: high.unwrap_or(Register::ZERO) }
    }
}

fn computation(function: LaneFunction, target: RegisterPair, sources: &[RegisterPair]) -> Action {
    let sources = std::array::from_fn(|index| sources.get(index).copied().unwrap_or(RegisterPair::ZERO));
    Action::Compute(function, Operands { target, sources })
}

/// The operands, if there are exactly `N`.
pub(crate) fn exactly<'o, 't, const N: usize>(operands: &'o [Operand<'t>]) -> LowerResult<&'o [Operand<'t>; N]> {
    let wrong = |_| LowerError::Malformed(format!("expected {N} operands, found {}", operands.len()));
    operands.try_into().map_err(wrong)
}

/// A modifier that the instruction cannot do without.
pub(crate) fn needed<T>(modifier: Option<T>) -> LowerResult<T> {
    modifier.ok_or(LowerError::Unsupported)
}
