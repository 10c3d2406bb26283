"""From dicts, arrays and sheets to tables of boards or of numbered states."""
