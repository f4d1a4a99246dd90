"""Rule-based generation of glosses from the dependency parse of plain text."""
