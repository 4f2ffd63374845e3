"""Write mesh.inp, a tapered arm in plane stress: mesh.py ELEMENT ALONG ACROSS ROOT_DEPTH TIP_DEPTH LOAD."""

import sys
from itertools import product
from pathlib import Path

LENGTH = 400.0
# A quadrilateral's nodes in CalculiX's order, in half elements: four corners, then the middles of four edges.
CORNERS, MIDDLES = [(0, 0), (2, 0), (2, 2), (0, 2)], [(1, 0), (2, 1), (1, 2), (0, 1)]

element = sys.argv[1]
along, across = map(int, sys.argv[2:4])
root, tip, load = map(float, sys.argv[4:7])

offsets = CORNERS + MIDDLES if element.startswith("CPS8") else CORNERS
origins = product(range(0, 2 * along, 2), range(0, 2 * across, 2))
cells = [[(i + di, j + dj) for di, dj in offsets] for i, j in origins]
nodes = {place: number for number, place in enumerate(sorted({place for cell in cells for place in cell}), 1)}
end = [number for (i, _), number in nodes.items() if i == 2 * along]

lines = ["*NODE"]
for (i, j), number in nodes.items():
    depth = root + (tip - root) * i / (2 * along)
    lines.append(f"{number}, {LENGTH * i / (2 * along):.12g}, {depth * (j / (2 * across) - 0.5):.12g}")
lines.append(f"*ELEMENT, TYPE={element}, ELSET=ARM")
lines += [", ".join(map(str, [number, *map(nodes.get, cell)])) for number, cell in enumerate(cells, 1)]
lines += ["*NSET, NSET=ROOT", *(str(number) for (i, _), number in nodes.items() if i == 0)]
lines += ["*NSET, NSET=TIP", str(nodes[2 * along, across])]
Path("mesh.inp").write_text("\n".join(lines) + "\n")
Path("load.inp").write_text("".join(f"{number}, 2, {load / len(end):.12g}\n" for number in end))
