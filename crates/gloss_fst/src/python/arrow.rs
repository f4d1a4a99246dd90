//! Converts a batch to an Arrow record batch, with the structure of `GlossGraph.to_dict`.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, LargeStringArray, ListArray, RecordBatch, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;

use crate::transducer::Edge;
use crate::{Batch, Error, Scheme};

/// A vocabulary's id for each of a batch's types, and for each of its forms.
pub type VocabularyIds<'a> = [&'a [i32]; 2];

type Columns = Vec<(&'static str, ArrayRef)>;

/// Returns one row per sentence of `batch`, which was parsed with `scheme`. `explain` adds each
/// node's rule, and `vocabulary_ids` adds type and form ids.
///
/// The result contains no batch-local ids, so the results for different batches can be
/// concatenated.
pub fn build_record_batch(
    batch: &Batch,
    scheme: &Scheme,
    explain: bool,
    vocabulary_ids: Option<VocabularyIds>,
) -> Result<RecordBatch, Error> {
    let (graphs, type_ids) = (batch.build_graphs(1)?, batch.gloss_type());
    let mut node_columns = vec![
        ("text", build_string_array(&graphs.node_form, |&id| batch.forms().get(id as usize))),
        ("role", build_string_array(&graphs.node_role, |&id| &scheme.roles()[id as usize])),
    ];
    if explain {
        let rule_ids = batch.compute_node_rules(scheme);
        let rule_names = build_string_array(&rule_ids, |&id| &scheme.rules()[id as usize]);
        node_columns.push(("rule", rule_names));
    }
    if let Some([_, id_by_form]) = vocabulary_ids {
        let form_ids = build_int32_array(&graphs.node_form, |&id| id_by_form[id as usize]);
        node_columns.push(("form", form_ids));
    }
    let roots = graphs.root.iter().zip(&graphs.gloss_ptr);
    let edge_offsets = graphs.gloss_ptr.iter().map(|&node| graphs.edge_ptr[node as usize]);
    let mut gloss_columns = vec![
        ("gloss", build_string_array(type_ids, |&id| batch.glosses().get(id as usize))),
        ("nodes", build_list_array(graphs.gloss_ptr.clone(), node_columns)),
        ("root", build_int32_array(roots, |(root, first_node)| root - first_node)),
        ("edges", build_list_array(edge_offsets.collect(), build_edge_columns(batch, scheme))),
    ];
    if let Some([id_by_type, _]) = vocabulary_ids {
        gloss_columns.push(("type", build_int32_array(type_ids, |&id| id_by_type[id as usize])));
    }
    let sentences = build_list_array(batch.sentence_ptr().to_vec(), gloss_columns);
    Ok(build_struct_array(vec![("glosses", sentences)]).into())
}

/// Returns the edges of `batch` in the transducer's order. `Graphs` sorts them by target instead.
fn build_edge_columns(batch: &Batch, scheme: &Scheme) -> Columns {
    let (mut type_edges, type_graphs) = (Vec::<Edge>::new(), &batch.types.graphs);
    batch.reparse_types(scheme, |_, graph| type_edges.extend(&graph.edges));
    let get_type_edges = |&type_id: &i32| {
        &type_edges[type_graphs.edge_range(type_graphs.node_range(type_id as usize))]
    };
    let edges: Vec<_> = batch.gloss_type().iter().flat_map(get_type_edges).collect();
    let relations = scheme.relations();
    vec![
        ("source", build_int32_array(&edges, |edge| edge.source as i32)),
        ("target", build_int32_array(&edges, |edge| edge.target as i32)),
        ("relation", build_string_array(&edges, |edge| &relations[edge.relation as usize])),
    ]
}

fn build_string_array<T, S: AsRef<str>>(items: &[T], get_text: impl Fn(&T) -> S) -> ArrayRef {
    Arc::new(LargeStringArray::from_iter_values(items.iter().map(get_text)))
}

fn build_int32_array<T>(
    items: impl IntoIterator<Item = T>,
    get_value: impl Fn(T) -> i32,
) -> ArrayRef {
    Arc::new(Int32Array::from(items.into_iter().map(get_value).collect::<Vec<_>>()))
}

fn build_struct_array(columns: Columns) -> StructArray {
    let attach_field = |(name, column): (_, ArrayRef)| {
        (Arc::new(Field::new(name, column.data_type().clone(), true)), column)
    };
    columns.into_iter().map(attach_field).collect::<Vec<_>>().into()
}

fn build_list_array(offsets: Vec<i32>, columns: Columns) -> ArrayRef {
    let items: ArrayRef = Arc::new(build_struct_array(columns));
    let field = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(field.into(), OffsetBuffer::new(offsets.into()), items, None))
}
