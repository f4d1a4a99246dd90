//! A compiled scheme.

use crate::Error;
use crate::compiler::Compiler;
use crate::spec::Spec;
use crate::tables::Tables;

/// A compiled convention for writing glosses.
///
/// ```
/// use gloss_fst::Scheme;
///
/// let scheme = Scheme::from_toml(r#"
///     extends = "generic"
///
///     [[rule]]
///     name = "never"
///     role = "negation"
///     words = ["NEVER"]
/// "#)?;
/// assert_eq!(scheme.rules()[..2], ["word", "never"]);
/// # Ok::<(), gloss_fst::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Scheme {
    spec: Spec,
    rule_names: Vec<String>,
    role_names: Vec<String>,
    relation_names: Vec<String>,
    pub(crate) tables: Tables,
}

impl Scheme {
    /// Returns the scheme `name` from [`BUILT_IN_SCHEMES`](crate::BUILT_IN_SCHEMES).
    pub fn from_built_in(name: &str) -> Result<Self, Error> {
        Spec::from_built_in(name).and_then(Self::from_spec).map_err(Error::InvalidScheme)
    }

    /// Returns the scheme compiled from the TOML `text`, which may extend a built-in scheme.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Spec::from_toml(text).and_then(Self::from_spec).map_err(Error::InvalidScheme)
    }

    /// Returns the scheme as TOML, with `extends` resolved.
    pub fn to_toml(&self) -> String {
        toml::to_string(&self.spec).expect("spec should be serializable as TOML")
    }

    /// Returns a copy of this scheme with `rules` and `relations` disabled. All ids are unchanged.
    pub fn without(&self, rules: &[String], relations: &[String]) -> Result<Self, Error> {
        let mut spec = self.spec.clone();
        for (disabled_names, new_names) in
            [(&mut spec.without_rules, rules), (&mut spec.without_relations, relations)]
        {
            disabled_names.extend_from_slice(new_names);
            disabled_names.sort();
            disabled_names.dedup();
        }
        Self::from_spec(spec).map_err(Error::InvalidScheme)
    }

    /// Returns the value of the scheme's `name` key.
    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// Returns the rule names, indexed by id. The first is `word`, the default rule.
    pub fn rules(&self) -> &[String] {
        &self.rule_names
    }

    /// Returns the role names, indexed by id. The first is `lexical`.
    pub fn roles(&self) -> &[String] {
        &self.role_names
    }

    /// Returns the relation names, indexed by id.
    pub fn relations(&self) -> &[String] {
        &self.relation_names
    }

    /// Returns the text, the role name and the rule name of `node`, a component of `gloss`.
    #[cfg(feature = "python")]
    pub(crate) fn describe_node<'a>(
        &'a self,
        gloss: &'a str,
        node: &crate::transducer::Node,
    ) -> [&'a str; 3] {
        let role = self.tables.actions[node.rule as usize].role;
        let text = &gloss[node.start as usize..node.end as usize];
        [text, &self.role_names[role as usize], &self.rule_names[node.rule as usize]]
    }

    fn from_spec(mut spec: Spec) -> Result<Self, String> {
        let lexical_relation = spec.roles.shift_remove("lexical").unwrap_or("compound".into());
        spec.roles.shift_insert(0, "lexical".into(), lexical_relation);
        let compiler = Compiler::new(&spec)?;
        Ok(Self {
            tables: compiler.build_tables()?,
            rule_names: compiler.rules.iter().map(|rule| rule.name.clone()).collect(),
            role_names: spec.roles.keys().cloned().collect(),
            relation_names: compiler.relations.iter().map(|&name| name.clone()).collect(),
            spec,
        })
    }
}
