"""From stored facts to tables."""
