"""Results computed from the rules, with no sampling."""
