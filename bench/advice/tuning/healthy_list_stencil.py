"""Follows a cellular automaton whose cells are a plain list of integers."""

cells = [0] * 2000
cells[1000] = 1
for _ in range(4100):
    following = [0] * len(cells)
    for i in range(1, len(cells) - 1):
        following[i] = cells[i - 1] ^ (cells[i] | cells[i + 1])
    cells = following
print(sum(cells))
