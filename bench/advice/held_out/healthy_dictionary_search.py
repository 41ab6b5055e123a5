"""Searches a maze breadth first, with the visited cells in a dictionary."""

import collections
import random


def reachable(open_cells, origin):
    distance = {origin: 0}
    queue = collections.deque([origin])
    while queue:
        cell = queue.popleft()
        for neighbour in (cell - 1, cell + 1, cell - 40, cell + 40):
            if neighbour in open_cells and neighbour not in distance:
                distance[neighbour] = distance[cell] + 1
                queue.append(neighbour)
    return len(distance)


random.seed(14)
cells = {cell for cell in range(1600) if random.random() < 0.8}
print(sum(reachable(cells, origin) for origin in random.choices(sorted(cells), k=2160)))
