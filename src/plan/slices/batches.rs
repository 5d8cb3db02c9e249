//! Gathers kernels that could each have a slice, but are too small to outweigh starting its tools.

use super::Grain;
use crate::base::graph::batch;
use crate::base::ids::{ModuleId, NodeId};
use crate::format::openmp;
use crate::resolve::Graph;

/// A slice costs about as much to start as a tenth of this many instructions.
const SLICE_WEIGHT: usize = 6_000;
const SMALL_SLICE_WEIGHT: usize = 3_000;
const SLICE_WEIGHT_WITH_DEBUG_INFORMATION: usize = 8_000;
/// LLVM's OpenMP pass makes each instruction several times as costly.
const SLICE_WEIGHT_IN_OPENMP: usize = 1_000;
/// Only modules of less weight share a slice, so an edit or a library seldom disturbs another file's.
const SMALL_MODULE: usize = 1_000;

#[derive(Clone, Copy)]
pub struct Kernel {
    root: NodeId,
    module: ModuleId,
    /// Without OpenMP's runtime, which costs each slice the same however many kernels it has.
    weight: usize,
}

impl Kernel {
    pub fn new(graph: &Graph, root: NodeId, reached: &[NodeId]) -> Self {
        let runtime = openmp_runtime(graph);
        let nodes = reached.iter().map(|node| &graph.nodes[*node]);
        let own = nodes.filter(|node| Some(node.module) != runtime);
        Self {
            root,
            module: graph.nodes[root].module,
            weight: own.map(|node| node.global.traits.weight).sum(),
        }
    }
}

fn openmp_runtime(graph: &Graph) -> Option<ModuleId> {
    let start = &graph.nodes[graph.definition(openmp::KERNEL_START)?];
    start.is_live.then_some(start.module)
}

fn slice_weight(graph: &Graph, grain: Grain) -> usize {
    if openmp_runtime(graph).is_some() {
        SLICE_WEIGHT_IN_OPENMP
    } else if grain.has_debug_information {
        SLICE_WEIGHT_WITH_DEBUG_INFORMATION
    } else if grain.prefers_small_slices {
        SMALL_SLICE_WEIGHT
    } else {
        SLICE_WEIGHT
    }
}

/// Gives at least `wanted` batches, if there are that many kernels. They come module by module.
pub fn batches(graph: &Graph, kernels: &[Kernel], grain: Grain, wanted: usize) -> Vec<Vec<NodeId>> {
    let all = Vec::from_iter(0..kernels.len());
    let weight = |kernel: usize| kernels[kernel].weight;
    let name = |kernel: usize| openmp::lasting_part(graph.nodes[kernels[kernel].root].global.name);
    let (mut batches, mut small_modules) = (Vec::new(), Vec::new());
    for module in all.chunk_by(|one, other| kernels[*one].module == kernels[*other].module) {
        if module.iter().copied().map(weight).sum::<usize>() < SMALL_MODULE {
            small_modules.push(module.to_vec());
        } else {
            let alone = module.iter().map(|kernel| vec![*kernel]).collect();
            batches.extend(batch(alone, slice_weight(graph, grain), weight, name));
        }
    }
    batches.extend(batch(small_modules, SMALL_MODULE, weight, name));
    if batches.len() < wanted {
        let size = (kernels.len() / wanted).max(1);
        batches = all.chunks(size).map(Vec::from).collect();
    }
    let roots = |batch: Vec<usize>| batch.into_iter().map(|at| kernels[at].root).collect();
    batches.into_iter().map(roots).collect()
}
