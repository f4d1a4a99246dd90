//! Invariants that hold for any text under any scheme. The fuzz targets share this module.

use gloss_fst::{Batch, Scheme};

/// Parses `lines` with `scheme`, and panics unless the graphs are well formed.
pub fn assert_invariants(scheme: &Scheme, lines: &[String]) {
    let batch = Batch::parse_lines(scheme, lines, 1).unwrap();
    let (graphs, spans) = (batch.build_graphs(1).unwrap(), batch.compute_node_spans(scheme));
    assert_eq!(graphs.edge_range(0..spans.len()), 0..graphs.edge_src.len());
    assert_eq!(batch.compute_node_rules(scheme).len(), spans.len());
    for (line, &[first_gloss, gloss_end]) in lines.iter().zip(batch.sentence_ptr().array_windows())
    {
        let characters: Vec<_> = line.chars().collect();
        for gloss_index in first_gloss as usize..gloss_end as usize {
            let nodes = graphs.node_range(gloss_index);
            let is_in_gloss = |&node: &i32| nodes.contains(&(node as usize));
            assert!(is_in_gloss(&graphs.root[gloss_index]));
            assert!(graphs.edge_src[graphs.edge_range(nodes.clone())].iter().all(is_in_gloss));
            for node in nodes {
                let [start, end] = spans[node].map(|offset| offset as usize);
                let text: String = characters[start..end].iter().collect();
                assert_eq!(text, batch.forms().get(graphs.node_form[node] as usize));
            }
        }
    }
    let indices: Vec<_> = (0..batch.len()).collect();
    assert_eq!(batch.take_sentences(scheme, &indices).unwrap(), batch);
}
