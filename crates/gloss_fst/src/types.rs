//! The distinct glosses (types) of a batch, each parsed once.

use crate::error::check_size;
use crate::interner::Interner;
use crate::strings::StringList;
use crate::tables::Tables;
use crate::transducer::{Node, Transducer};
use crate::{Error, Graphs};

/// The number of forms that are buffered and then interned together.
const FORM_BUFFER_SIZE: usize = 1024;

/// The distinct glosses and forms of a batch, and the graph of each distinct gloss.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GlossTypes {
    pub glosses: StringList,
    pub forms: StringList,
    pub graphs: Graphs,
}

impl GlossTypes {
    /// Returns the types that result from parsing the distinct `glosses` with `tables`.
    pub fn from_glosses(tables: &Tables, glosses: StringList) -> Result<Self, Error> {
        let mut parser = TypeParser::new(tables, glosses.len());
        parser.parse_new_glosses(&glosses)?;
        Ok(parser.into_types(glosses))
    }
}

/// Incrementally parses an append-only list of glosses.
pub struct TypeParser<'a> {
    tables: &'a Tables,
    forms: Interner,
    graphs: Graphs,
}

impl<'a> TypeParser<'a> {
    /// Returns a parser for `tables`, sized for `type_count` glosses.
    pub fn new(tables: &'a Tables, type_count: usize) -> Self {
        let forms = Interner::with_capacity(type_count + type_count / 16);
        Self {
            tables,
            forms,
            graphs: Graphs::with_capacity(type_count, 2 * type_count, type_count),
        }
    }

    /// Parses the items that were appended to `glosses` since the last call.
    pub fn parse_new_glosses(&mut self, glosses: &StringList) -> Result<(), Error> {
        let Self { tables, forms, graphs } = self;
        let new_ids = graphs.root.len()..glosses.len();
        let mut transducer = Transducer::new(tables);
        let mut form_ranges = Vec::with_capacity(FORM_BUFFER_SIZE.min(2 * new_ids.len()));
        for type_id in new_ids {
            let [gloss_start, _] = glosses.byte_range(type_id);
            transducer.parse_gloss(glosses.get(type_id));
            check_size(graphs.edge_src.len() + transducer.edges.len(), "edges")?;
            append_graph(graphs, &transducer, tables);
            for node in &transducer.nodes {
                form_ranges.push([gloss_start + node.start, gloss_start + node.end]);
                if form_ranges.len() == FORM_BUFFER_SIZE {
                    forms.intern_ranges(glosses.text(), &form_ranges, &mut graphs.node_form);
                    form_ranges.clear();
                }
            }
        }
        forms.intern_ranges(glosses.text(), &form_ranges, &mut graphs.node_form);
        Ok(())
    }

    /// Returns the parsed types. `glosses` must be the list last passed to
    /// [`Self::parse_new_glosses`].
    pub fn into_types(self, glosses: StringList) -> GlossTypes {
        GlossTypes { glosses, forms: self.forms.strings, graphs: self.graphs }
    }
}

/// Appends the graph in `transducer` to every array of `graphs` except `node_form`.
fn append_graph(graphs: &mut Graphs, transducer: &Transducer, tables: &Tables) {
    let Transducer { nodes, edges, root, .. } = transducer;
    let first_node = graphs.node_role.len() as i32;
    let get_role = |node: &Node| tables.actions[node.rule as usize].role;
    let mut edge_count = graphs.edge_src.len() as i32;
    graphs.root.push(first_node + *root as i32);
    graphs.gloss_ptr.push(first_node + nodes.len() as i32);
    if let [node] = &nodes[..] {
        graphs.node_role.push(get_role(node));
        return graphs.edge_ptr.push(edge_count);
    }
    graphs.node_role.extend(nodes.iter().map(get_role));

    // Counting sort by target. Each cursor starts at its node's first edge and finishes at the end
    // offset that `edge_ptr` requires.
    graphs.edge_ptr.extend(nodes.iter().map(|_| 0));
    let cursors = &mut graphs.edge_ptr[first_node as usize + 1..];
    edges.iter().for_each(|edge| cursors[edge.target as usize] += 1);
    for cursor in cursors.iter_mut() {
        edge_count += std::mem::replace(cursor, edge_count);
    }
    edges.iter().for_each(|_| {
        graphs.edge_src.push(0);
        graphs.edge_relation.push(0);
    });
    for edge in edges.iter() {
        let cursor = &mut cursors[edge.target as usize];
        graphs.edge_src[*cursor as usize] = first_node + edge.source as i32;
        graphs.edge_relation[*cursor as usize] = edge.relation;
        *cursor += 1;
    }
}
