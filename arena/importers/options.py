"""The layout options as help shows them: the name of each one's value, and what it means."""

FILE_OPTIONS = {
    "marks": (
        "MARKS",
        "What stands for a cell: empty=-,first=x,second=o by seat, "
        "or empty=0,own=1,other=-1 by mover.",
    ),
    "planes": (
        "PLANES",
        "A network's planes, in order, from own, other, empty, first, second and turn, "
        "which is all ones when the first seat is to move.",
    ),
    "channels": ("first|last", "Plane after plane, or cell after cell."),
    "rows": ("top|bottom", "Which row of the board comes first, in a key or an input."),
    "activation": (
        "NAMES",
        "For bare weights: after every hidden layer (relu), or after each (relu,relu,tanh).",
    ),
    "key": (
        "PATH",
        "Where in the file the policy is, such as agent/q. "
        "Two, with a comma, are one for each seat.",
    ),
    "digits": ("big|little", "In base-3 keys, cell 0 is the most or the least significant digit."),
    "actions": ("NUMBERING", "from-0, from-1, row-column or column-row."),
    "symmetry": ("none|rotations|all", "The table keeps one board of each symmetric family."),
    "seats": ("first|second|both", "The seats that it was trained for."),
    "values-for": ("mover|first", "With first, the second seat minimises.  [default: mover]"),
    "ties": ("random|first|last", "Its choice among equal values."),
    "softmax": ("T", "Sample at this temperature."),
    "missing": (
        "NUMBER|skip",
        "What an absent entry is worth, or that it is passed over.  [default: 0]",
    ),
    "illegal": (
        "mask|random|forfeit|allow",
        "If its top choice is illegal. In a task with an action mask, allow ignores the mask.  "
        "[default: mask, its best legal one]",
    ),
}
CODE_OPTIONS = {
    "move-seconds": ("S", "For code: the time limit of one move.  [default: 1]"),
    "memory-mb": ("MB", "For code: its memory limit.  [default: 2048]"),
}
