//! Node attributes that a batch computes on demand instead of storing: rule ids and spans.

use crate::transducer::Transducer;
use crate::{Batch, Scheme};

impl Batch {
    /// Returns each node's index into the [`Scheme::rules`] of `scheme`.
    pub fn compute_node_rules(&self, scheme: &Scheme) -> Vec<u8> {
        let mut rules = Vec::new();
        self.reparse_types(scheme, |_, graph| {
            rules.extend(graph.nodes.iter().map(|node| node.rule))
        });
        let get_type_rules =
            |&type_id: &i32| &rules[self.types.graphs.node_range(type_id as usize)];
        self.gloss_type().iter().flat_map(get_type_rules).copied().collect()
    }

    /// Returns each node's start and end character offsets in its line, under `scheme`.
    ///
    /// ```
    /// # use gloss_fst::{Batch, Scheme};
    /// let scheme = Scheme::from_built_in("generic")?;
    /// let batch = Batch::parse_lines(&scheme, &[" SÜD  neg-REGEN"], 1)?;
    /// assert_eq!(batch.compute_node_spans(&scheme), [[1, 4], [6, 9], [10, 15]]);
    /// # Ok::<(), gloss_fst::Error>(())
    /// ```
    pub fn compute_node_spans(&self, scheme: &Scheme) -> Vec<[i32; 2]> {
        let (mut relative_spans, mut type_lengths) = (Vec::new(), Vec::new());
        self.reparse_types(scheme, |gloss, graph| {
            let (mut byte_offset, mut character_offset) = (0, 0);
            let mut convert_offset = |next_offset: u32| {
                character_offset += gloss[byte_offset..next_offset as usize].chars().count() as i32;
                byte_offset = next_offset as usize;
                character_offset
            };
            relative_spans.extend(
                graph
                    .nodes
                    .iter()
                    .map(|node| [convert_offset(node.start), convert_offset(node.end)]),
            );
            type_lengths.push(convert_offset(gloss.len() as u32));
        });
        let (mut spans, mut gaps) = (Vec::new(), self.sentences.gaps.iter().peekable());
        for sentence_index in 0..self.len() {
            let (mut gloss_start, mut default_gap) = (0, 0);
            for gloss_index in self.sentences.gloss_range(sentence_index..sentence_index + 1) {
                let gap = gaps.next_if(|gap| gap.gloss_index as usize == gloss_index);
                gloss_start += gap.map_or(default_gap, |gap| gap.character_count as i32);
                let type_id = self.gloss_type()[gloss_index] as usize;
                let type_spans = relative_spans[self.types.graphs.node_range(type_id)].iter();
                spans.extend(type_spans.map(|span| span.map(|offset| gloss_start + offset)));
                (gloss_start, default_gap) = (gloss_start + type_lengths[type_id], 1);
            }
        }
        spans
    }

    /// Parses each type again with `scheme`, and calls `visit_type` with its gloss and its graph.
    pub(crate) fn reparse_types(
        &self,
        scheme: &Scheme,
        mut visit_type: impl FnMut(&str, &Transducer),
    ) {
        let mut transducer = Transducer::new(&scheme.tables);
        for gloss in self.glosses().iter() {
            transducer.parse_gloss(gloss);
            visit_type(gloss, &transducer);
        }
    }
}
