"""Write mesh.inp, a block of bricks: mesh.py ELEMENT ALONG ACROSS WIDTH HEIGHT."""

import sys
from itertools import product
from pathlib import Path

LENGTH, STATIONS = 1000.0, 8
# A brick's nodes in CalculiX's order, in half elements: eight corners, then the middles of twelve edges.
CORNERS = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (0, 0, 2), (2, 0, 2), (2, 2, 2), (0, 2, 2)]
MIDDLES = [(1, 0, 0), (2, 1, 0), (1, 2, 0), (0, 1, 0), (1, 0, 2), (2, 1, 2), (1, 2, 2), (0, 1, 2)]
MIDDLES += [(0, 0, 1), (2, 0, 1), (2, 2, 1), (0, 2, 1)]

element = sys.argv[1]
along, across = map(int, sys.argv[2:4])
width, height = map(float, sys.argv[4:6])

offsets = CORNERS + MIDDLES if element.startswith("C3D20") else CORNERS
origins = list(product(range(0, 2 * along, 2), range(0, 2 * across, 2), range(0, 2 * across, 2)))
bricks = [[(i + di, j + dj, k + dk) for di, dj, dk in offsets] for i, j, k in origins]
nodes = {place: number for number, place in enumerate(sorted({place for brick in bricks for place in brick}), 1)}

lines = ["*NODE"]
for (i, j, k), number in nodes.items():
    x, y, z = LENGTH * i / (2 * along), width * j / (2 * across), height * k / (2 * across)
    lines.append(f"{number}, {x:.12g}, {y:.12g}, {z:.12g}")
lines.append(f"*ELEMENT, TYPE={element}, ELSET=BEAM")
for number, brick in enumerate(bricks, 1):
    entries = [str(number), *(str(nodes[place]) for place in brick)]
    lines.append(",\n".join(", ".join(entries[start : start + 16]) for start in range(0, len(entries), 16)))
sets = {
    "*ELSET, ELSET=UNDERSIDE": [number for number, origin in enumerate(origins, 1) if origin[2] == 0],
    "*NSET, NSET=ROOT": [number for place, number in nodes.items() if place[0] == 0],
    "*NSET, NSET=TIP": [nodes[2 * along, 0, 0]],
    "*NSET, NSET=STATIONS": [nodes[2 * along * station // STATIONS, 0, 0] for station in range(1, STATIONS + 1)],
}
for heading, members in sets.items():
    lines += [heading, *map(str, members)]
Path("mesh.inp").write_text("\n".join(lines) + "\n")
