//! Copies each type's graph to every occurrence of the type. This writes most of a batch's memory.

use std::mem::MaybeUninit;

use crate::error::check_size;
use crate::{Error, Graphs};

/// The minimum number of glosses that amortizes a thread's start-up.
const MIN_GLOSSES_PER_THREAD: usize = 32 << 10;

/// The number of glosses in one job of a thread.
const GLOSSES_PER_CHUNK: usize = 16 << 10;

/// The maximum number of nodes, and of edges, in a `GraphTemplate`.
const TEMPLATE_LANES: usize = 4;

/// The number of types that get a template. Types with higher ids are too rare to amortize one.
const MAX_TEMPLATES: usize = 16 << 10;

/// Node and edge counts, also used as offsets into the output arrays.
#[derive(Debug, Clone, Copy, Default)]
struct GraphSize {
    node_count: usize,
    edge_count: usize,
}

/// A small graph in one cache line, with indices relative to its first node and first edge.
///
/// All lanes are copied, and the next graph overwrites the unused ones. Looping over only the used
/// lanes would cause a branch misprediction.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
struct GraphTemplate {
    node_form: [i32; TEMPLATE_LANES],
    edge_end: [i32; TEMPLATE_LANES],
    edge_src: [i32; TEMPLATE_LANES],
    node_role: [u8; TEMPLATE_LANES],
    edge_relation: [u8; TEMPLATE_LANES],
    root: u8,
    /// Zero if the graph is too large for a template.
    node_count: u8,
    edge_count: u8,
}

impl GraphTemplate {
    fn from_type(type_graphs: &Graphs, type_id: usize) -> Self {
        fn load_lanes<T: Copy + Default>(values: &[T]) -> [T; TEMPLATE_LANES] {
            let pad_values =
                || std::array::from_fn(|lane| values.get(lane).copied().unwrap_or_default());
            values.first_chunk().copied().unwrap_or_else(pad_values)
        }
        let nodes = type_graphs.node_range(type_id);
        let edges = type_graphs.edge_range(nodes.clone());
        if nodes.len().max(edges.len()) > TEMPLATE_LANES {
            return Self::default();
        }
        Self {
            node_form: load_lanes(&type_graphs.node_form[nodes.start..]),
            edge_end: load_lanes(&type_graphs.edge_ptr[nodes.start + 1..])
                .map(|end| end - edges.start as i32),
            edge_src: load_lanes(&type_graphs.edge_src[edges.start..])
                .map(|source| source - nodes.start as i32),
            node_role: load_lanes(&type_graphs.node_role[nodes.start..]),
            edge_relation: load_lanes(&type_graphs.edge_relation[edges.start..]),
            root: (type_graphs.root[type_id] as usize - nodes.start) as u8,
            node_count: nodes.len() as u8,
            edge_count: edges.len() as u8,
        }
    }
}

/// Returns the graphs of `type_graphs` at `type_ids`, concatenated on up to `max_threads` threads.
pub fn gather_graphs(
    type_graphs: &Graphs,
    type_ids: &[i32],
    max_threads: usize,
) -> Result<Graphs, Error> {
    let gloss_count = type_ids.len();
    let thread_count =
        threads::choose_thread_count(max_threads, gloss_count / MIN_GLOSSES_PER_THREAD);
    let (templates, chunk_sizes) = prepare_chunks(type_graphs, type_ids, thread_count);
    let node_count = chunk_sizes.iter().map(|size| size.node_count).sum();
    let edge_count = chunk_sizes.iter().map(|size| size.edge_count).sum();
    check_size(node_count, "nodes")?;
    check_size(edge_count, "edges")?;

    let mut output = Graphs::with_capacity(gloss_count, node_count, edge_count);
    let mut remainder = OutputSlice::from_spare_capacity(&mut output);
    let jobs = (type_ids.chunks(GLOSSES_PER_CHUNK))
        .zip(chunk_sizes)
        .map(|(chunk, size)| (remainder.split_off(chunk.len(), size), chunk));
    threads::parallel_for_each(thread_count, jobs, |(slice, chunk)| {
        slice.write_graphs(type_graphs, &templates, chunk);
    });
    // SAFETY: the slices cover exactly these lengths, and `write_graphs` returns only after it has
    // initialized its entire slice.
    unsafe {
        output.gloss_ptr.set_len(gloss_count + 1);
        output.root.set_len(gloss_count);
        output.node_form.set_len(node_count);
        output.node_role.set_len(node_count);
        output.edge_ptr.set_len(node_count + 1);
        output.edge_src.set_len(edge_count);
        output.edge_relation.set_len(edge_count);
    }
    Ok(output)
}

/// Returns the templates of `type_graphs`, and the output size of each chunk of `type_ids`.
fn prepare_chunks(
    type_graphs: &Graphs,
    type_ids: &[i32],
    thread_count: usize,
) -> (Vec<GraphTemplate>, Vec<GraphSize>) {
    let type_count = type_graphs.root.len();
    let build_templates = || {
        let template_ids = 0..type_count.min(MAX_TEMPLATES);
        template_ids.map(|type_id| GraphTemplate::from_type(type_graphs, type_id)).collect()
    };
    let measure_type = |type_id| {
        let nodes = type_graphs.node_range(type_id);
        [nodes.len() as u32, type_graphs.edge_range(nodes).len() as u32]
    };
    let type_sizes: Vec<_> = (0..type_count).map(measure_type).collect();
    let add_type_size = |total: GraphSize, &type_id: &i32| {
        let [node_count, edge_count] = type_sizes[type_id as usize];
        GraphSize {
            node_count: total.node_count + node_count as usize,
            edge_count: total.edge_count + edge_count as usize,
        }
    };
    let mut chunk_sizes = vec![GraphSize::default(); type_ids.len().div_ceil(GLOSSES_PER_CHUNK)];
    let jobs = type_ids.chunks(GLOSSES_PER_CHUNK).zip(&mut chunk_sizes);
    let templates =
        threads::join_with_jobs(thread_count, build_templates, jobs, |(chunk, size)| {
            *size = chunk.iter().fold(*size, add_type_size)
        });
    (templates, chunk_sizes)
}

/// The uninitialized range of the output arrays that one job writes.
struct OutputSlice<'a> {
    /// The number of nodes and edges before this slice.
    base: GraphSize,
    gloss_end: &'a mut [MaybeUninit<i32>],
    root: &'a mut [MaybeUninit<i32>],
    node_form: &'a mut [MaybeUninit<i32>],
    node_role: &'a mut [MaybeUninit<u8>],
    edge_end: &'a mut [MaybeUninit<i32>],
    edge_src: &'a mut [MaybeUninit<i32>],
    edge_relation: &'a mut [MaybeUninit<u8>],
}

impl<'a> OutputSlice<'a> {
    fn from_spare_capacity(graphs: &'a mut Graphs) -> Self {
        Self {
            base: GraphSize::default(),
            gloss_end: graphs.gloss_ptr.spare_capacity_mut(),
            root: graphs.root.spare_capacity_mut(),
            node_form: graphs.node_form.spare_capacity_mut(),
            node_role: graphs.node_role.spare_capacity_mut(),
            edge_end: graphs.edge_ptr.spare_capacity_mut(),
            edge_src: graphs.edge_src.spare_capacity_mut(),
            edge_relation: graphs.edge_relation.spare_capacity_mut(),
        }
    }

    fn split_off(&mut self, gloss_count: usize, size: GraphSize) -> Self {
        fn take_prefix<'a, T>(slice: &mut &'a mut [T], length: usize) -> &'a mut [T] {
            slice.split_off_mut(..length).expect("the output should have capacity for every chunk")
        }
        let GraphSize { node_count, edge_count } = size;
        let next_base = GraphSize {
            node_count: self.base.node_count + node_count,
            edge_count: self.base.edge_count + edge_count,
        };
        Self {
            base: std::mem::replace(&mut self.base, next_base),
            gloss_end: take_prefix(&mut self.gloss_end, gloss_count),
            root: take_prefix(&mut self.root, gloss_count),
            node_form: take_prefix(&mut self.node_form, node_count),
            node_role: take_prefix(&mut self.node_role, node_count),
            edge_end: take_prefix(&mut self.edge_end, node_count),
            edge_src: take_prefix(&mut self.edge_src, edge_count),
            edge_relation: take_prefix(&mut self.edge_relation, edge_count),
        }
    }

    fn write_graphs(mut self, type_graphs: &Graphs, templates: &[GraphTemplate], type_ids: &[i32]) {
        let (mut cursor, mut gloss_index) = (GraphSize::default(), 0);
        loop {
            (cursor, gloss_index) = self.copy_templates(templates, type_ids, cursor, gloss_index);
            let Some(&type_id) = type_ids.get(gloss_index) else { break };
            cursor = self.copy_graph(type_graphs, type_id as usize, cursor, gloss_index);
            gloss_index += 1;
        }
        assert_eq!(cursor.node_count, self.node_form.len());
        assert_eq!(cursor.edge_count, self.edge_src.len());
    }

    /// Writes the graphs from `gloss_index` on at `cursor`, until one has no template or its lanes
    /// exceed the slice. Returns the new cursor and gloss index.
    #[inline(never)]
    fn copy_templates(
        &mut self,
        templates: &[GraphTemplate],
        type_ids: &[i32],
        cursor: GraphSize,
        mut gloss_index: usize,
    ) -> (GraphSize, usize) {
        // Reslicing to a common length lets the compiler merge the bounds checks.
        let (node_count, edge_count) = (self.node_form.len(), self.edge_src.len());
        let gloss_count = type_ids.len();
        let gloss_end = &mut self.gloss_end[..gloss_count];
        let root = &mut self.root[..gloss_count];
        let node_form = &mut self.node_form[..node_count];
        let node_role = &mut self.node_role[..node_count];
        let edge_end = &mut self.edge_end[..node_count];
        let edge_src = &mut self.edge_src[..edge_count];
        let edge_relation = &mut self.edge_relation[..edge_count];
        let (mut node_index, mut edge_index) = (cursor.node_count as u32, cursor.edge_count as u32);
        let base = self.base;
        while gloss_index < gloss_count {
            let Some(template) = templates.get(type_ids[gloss_index] as usize) else { break };
            let first_node = base.node_count as i32 + node_index as i32;
            let first_edge = base.edge_count as i32 + edge_index as i32;
            if template.node_count == 0 || node_index as usize + TEMPLATE_LANES > node_count {
                break;
            } else if edge_index as usize + TEMPLATE_LANES <= edge_count {
                store_lanes(edge_src, edge_index, add_offset(template.edge_src, first_node));
                store_lanes(edge_relation, edge_index, template.edge_relation);
            } else if template.edge_count > 0 {
                break;
            }
            store_lanes(node_form, node_index, template.node_form);
            store_lanes(node_role, node_index, template.node_role);
            store_lanes(edge_end, node_index, add_offset(template.edge_end, first_edge));
            gloss_end[gloss_index].write(first_node + i32::from(template.node_count));
            root[gloss_index].write(first_node + i32::from(template.root));
            node_index += u32::from(template.node_count);
            edge_index += u32::from(template.edge_count);
            gloss_index += 1;
        }
        let cursor = GraphSize { node_count: node_index as usize, edge_count: edge_index as usize };
        (cursor, gloss_index)
    }

    /// Writes the graph of `type_id`, of any size, at `cursor` and `gloss_index`. Returns the new
    /// cursor.
    fn copy_graph(
        &mut self,
        type_graphs: &Graphs,
        type_id: usize,
        mut cursor: GraphSize,
        gloss_index: usize,
    ) -> GraphSize {
        let nodes = type_graphs.node_range(type_id);
        let edges = type_graphs.edge_range(nodes.clone());
        let node_offset = (self.base.node_count + cursor.node_count) as i32 - nodes.start as i32;
        let edge_offset = (self.base.edge_count + cursor.edge_count) as i32 - edges.start as i32;
        self.gloss_end[gloss_index].write(nodes.end as i32 + node_offset);
        self.root[gloss_index].write(type_graphs.root[type_id] + node_offset);
        for node in nodes {
            self.node_form[cursor.node_count].write(type_graphs.node_form[node]);
            self.node_role[cursor.node_count].write(type_graphs.node_role[node]);
            self.edge_end[cursor.node_count].write(type_graphs.edge_ptr[node + 1] + edge_offset);
            cursor.node_count += 1;
        }
        for edge in edges {
            self.edge_src[cursor.edge_count].write(type_graphs.edge_src[edge] + node_offset);
            self.edge_relation[cursor.edge_count].write(type_graphs.edge_relation[edge]);
            cursor.edge_count += 1;
        }
        cursor
    }
}

#[inline(always)]
fn store_lanes<T: Copy>(output: &mut [MaybeUninit<T>], index: u32, lanes: [T; TEMPLATE_LANES]) {
    output[index as usize..index as usize + TEMPLATE_LANES].write_copy_of_slice(&lanes);
}

#[inline(always)]
fn add_offset(lanes: [i32; TEMPLATE_LANES], offset: i32) -> [i32; TEMPLATE_LANES] {
    lanes.map(|lane| lane.wrapping_add(offset))
}
