//! Works out which register limit ptxas would give each function of a whole module.
//!
//! With `-c`, ptxas (CUDA 13.0) holds a local function to the lowest limit among the kernels of its
//! file that reach it. The limit passes through local functions and aliases, not visible ones.

use crate::format::ptx::{Entity, EntityId, Graph, ItemKind, Lexer, TokenKind};

/// This many threads of 255 registers fit in a block.
const HARMLESS_THREADS: u64 = 256;

/// The directives of a kernel that bear on its registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaunchBounds {
    threads: Option<u64>,
    blocks: Option<u64>,
    registers: Option<u64>,
}

impl LaunchBounds {
    fn of(kernel: &Entity) -> Self {
        let mut bounds = Self::default();
        let mut directive: &[u8] = b"";
        for token in Lexer::new(kernel.item.declarator()) {
            if token.kind == TokenKind::Directive {
                directive = token.text;
            } else if token.kind == TokenKind::Number {
                let value = token.integer().unwrap_or(u64::MAX);
                match directive {
                    b".maxntid" | b".reqntid" => {
                        bounds.threads = Some(bounds.threads.unwrap_or(1).saturating_mul(value));
                    }
                    b".minnctapersm" | b".maxnctapersm" => bounds.blocks = Some(value),
                    b".maxnreg" => bounds.registers = Some(value),
                    _ => {}
                }
            }
        }
        bounds
    }

    /// Whether they may allow fewer registers than a thread can have.
    fn limit_registers(self) -> bool {
        self.registers.is_some() || self.blocks.is_some() || self.threads > Some(HARMLESS_THREADS)
    }
}

/// The limits of all the callers that lead to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Unreached,
    Unlimited,
    /// Every caller brings the same limit, so a copy beside any of them gets it too.
    Uniform(LaunchBounds),
    Mixed,
}

impl Limit {
    pub fn applies(self) -> bool {
        matches!(self, Self::Uniform(_) | Self::Mixed)
    }

    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unreached, limit) | (limit, Self::Unreached) => limit,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

pub struct Limits {
    pub of: Vec<Limit>,
    /// The functions under a limit that call indirectly. Any function whose address is taken then
    /// counts as reached by them.
    pub indirect_callers: Vec<EntityId>,
}

impl Limits {
    /// With `option_limits`, an option of ptxas limits registers, so any bounds matter.
    pub fn new(graph: &Graph, live: &[EntityId], option_limits: bool) -> Self {
        let entities = &graph.entities;
        let mut limits = Self {
            of: vec![Limit::Unreached; entities.len()],
            indirect_callers: Vec::new(),
        };
        for &id in live {
            limits.spread(graph, id, own_limit(&entities[id], option_limits));
        }
        let calls_indirectly =
            |id: &EntityId| limits.of[*id].applies() && entities[*id].calls_indirectly;
        limits.indirect_callers = live.iter().copied().filter(calls_indirectly).collect();
        if !limits.indirect_callers.is_empty() {
            for &id in live {
                if entities[id].address_taken && takes_callers_limit(&entities[id]) {
                    limits.spread(graph, id, Limit::Mixed);
                }
            }
        }
        limits
    }

    fn spread(&mut self, graph: &Graph, start: EntityId, limit: Limit) {
        let mut pending = vec![start];
        while let Some(id) = pending.pop() {
            let combined = self.of[id].with(limit);
            if combined == self.of[id] {
                continue;
            }
            self.of[id] = combined;
            let entity = &graph.entities[id];
            let callees = match entity.item.kind {
                ItemKind::Alias => &entity.uses,
                _ => &entity.calls,
            };
            let takes_limit = |callee: &&EntityId| takes_callers_limit(&graph.entities[**callee]);
            pending.extend(callees.iter().filter(takes_limit));
        }
    }
}

pub fn takes_callers_limit(entity: &Entity) -> bool {
    entity.is_local() && entity.is_function() && entity.item.defined
}

/// The limit that an entity has apart from its direct callers in the module.
fn own_limit(entity: &Entity, option_limits: bool) -> Limit {
    if entity.item.kind == ItemKind::Kernel {
        let bounds = LaunchBounds::of(entity);
        if option_limits || bounds.limit_registers() {
            return Limit::Uniform(bounds);
        }
        return Limit::Unlimited;
    }
    if entity.is_function() && (!entity.is_local() || entity.address_taken) {
        return Limit::Unlimited;
    }
    Limit::Unreached
}
