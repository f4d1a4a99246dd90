//! Serializes a batch as JSON Lines, byte-identical to Python's `json` on `GlossGraph.to_dict`.

use serde::Serialize;

use crate::transducer::Transducer;
use crate::{Batch, Scheme};

/// Returns one line per sentence of `batch`, which was parsed with `scheme`: an object whose
/// `glosses` key is a list of graphs. `explain` adds each node's rule.
pub fn serialize_batch(batch: &Batch, scheme: &Scheme, explain: bool) -> Vec<u8> {
    const LINE_PREFIX: &[u8] = b"{\"glosses\": [";
    const LINE_SUFFIX: &[u8] = b"]}\n";
    let (mut type_json, mut offsets) = (Vec::new(), vec![0]);
    batch.reparse_types(scheme, |gloss, transducer| {
        write_graph(&mut type_json, gloss, transducer, scheme, explain);
        offsets.push(type_json.len());
    });
    let get_type_json = |&id: &i32| &type_json[offsets[id as usize]..offsets[id as usize + 1]];
    let graph_bytes: usize = batch.gloss_type().iter().map(|id| get_type_json(id).len() + 2).sum();
    let mut output =
        Vec::with_capacity(graph_bytes + batch.len() * (LINE_PREFIX.len() + LINE_SUFFIX.len()));
    for sentence_index in 0..batch.len() {
        output.extend(LINE_PREFIX);
        write_items(&mut output, batch.sentence_type_ids(sentence_index), |output, id| {
            output.extend(get_type_json(id));
        });
        output.extend(LINE_SUFFIX);
    }
    output
}

fn write_graph(
    output: &mut Vec<u8>,
    gloss: &str,
    graph: &Transducer,
    scheme: &Scheme,
    explain: bool,
) {
    write_value(output, r#"{"gloss": "#, gloss);
    output.extend(br#", "nodes": ["#);
    write_items(output, &graph.nodes, |output, node| {
        let [text, role, rule] = scheme.describe_node(gloss, node);
        write_value(output, r#"{"text": "#, text);
        write_value(output, r#", "role": "#, role);
        if explain {
            write_value(output, r#", "rule": "#, rule);
        }
        output.push(b'}');
    });
    write_value(output, r#"], "root": "#, graph.root);
    output.extend(br#", "edges": ["#);
    write_items(output, &graph.edges, |output, edge| {
        write_value(output, "[", edge.source);
        write_value(output, ", ", edge.target);
        write_value(output, ", ", &scheme.relations()[edge.relation as usize]);
        output.push(b']');
    });
    output.extend(b"]}");
}

fn write_value(output: &mut Vec<u8>, prefix: &str, value: impl Serialize) {
    output.extend(prefix.as_bytes());
    serde_json::to_writer(output, &value).expect("value should be a JSON string or number");
}

fn write_items<T>(output: &mut Vec<u8>, items: &[T], write_item: impl Fn(&mut Vec<u8>, &T)) {
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            output.extend(b", ");
        }
        write_item(output, item);
    }
}
