LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def completes(board, cell, mark):
    return any(
        cell in line and all(board[other] == mark for other in line if other != cell)
        for line in LINES
    )
