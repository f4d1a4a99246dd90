//! Gloss graphs in compressed sparse row (CSR) format.

use std::ops::Range;

/// The graphs of a sequence of glosses, in CSR format.
///
/// A gloss's nodes are consecutive and in text order. No edge connects different glosses.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Graphs {
    /// The offsets of each gloss's range of nodes.
    pub gloss_ptr: Vec<i32>,
    /// Each gloss's root, as an index into all nodes.
    pub root: Vec<i32>,
    /// Each node's index into [`Batch::forms`](crate::Batch::forms).
    pub node_form: Vec<i32>,
    /// Each node's index into [`Scheme::roles`](crate::Scheme::roles).
    pub node_role: Vec<u8>,
    /// The offsets of each node's range of incoming edges.
    pub edge_ptr: Vec<i32>,
    /// Each edge's source, as an index into all nodes.
    pub edge_src: Vec<i32>,
    /// Each edge's index into [`Scheme::relations`](crate::Scheme::relations).
    pub edge_relation: Vec<u8>,
}

impl Graphs {
    /// Returns an empty sequence with capacity for `gloss_count`, `node_count` and `edge_count`.
    pub(crate) fn with_capacity(gloss_count: usize, node_count: usize, edge_count: usize) -> Self {
        Self {
            gloss_ptr: create_offsets(gloss_count),
            root: Vec::with_capacity(gloss_count),
            node_form: Vec::with_capacity(node_count),
            node_role: Vec::with_capacity(node_count),
            edge_ptr: create_offsets(node_count),
            edge_src: Vec::with_capacity(edge_count),
            edge_relation: Vec::with_capacity(edge_count),
        }
    }

    /// Returns the node indices of the gloss at `gloss_index`.
    pub fn node_range(&self, gloss_index: usize) -> Range<usize> {
        self.gloss_ptr[gloss_index] as usize..self.gloss_ptr[gloss_index + 1] as usize
    }

    /// Returns the indices of the edges whose target is in `nodes`.
    pub fn edge_range(&self, nodes: Range<usize>) -> Range<usize> {
        self.edge_ptr[nodes.start] as usize..self.edge_ptr[nodes.end] as usize
    }
}

/// Returns the offset array `[0]`, with capacity for `range_count` ranges.
pub(crate) fn create_offsets(range_count: usize) -> Vec<i32> {
    let mut offsets = Vec::with_capacity(range_count + 1);
    offsets.push(0);
    offsets
}
